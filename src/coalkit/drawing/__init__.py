"""Figures of trees, for reports and for notebooks."""
