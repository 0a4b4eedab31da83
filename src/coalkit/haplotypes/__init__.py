"""From phased sites to gene trees."""
