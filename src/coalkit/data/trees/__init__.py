"""Inputs that hold gene trees, with leaves numbered by population."""
