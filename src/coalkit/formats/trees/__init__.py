"""Files of trees."""
