"""Tables of samples, places, dates and rates."""
