"""Figures, HTML and result files."""
