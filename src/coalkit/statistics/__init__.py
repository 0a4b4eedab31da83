"""Errors, tests and resampling, over independent blocks of any data."""
