"""Checks of a fitted tree against the gene trees."""
