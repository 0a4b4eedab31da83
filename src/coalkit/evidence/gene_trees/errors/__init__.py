"""Allows for errors in estimated gene trees."""
