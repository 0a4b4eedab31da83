"""Fits a model's lengths and proportions to gene trees, with their errors."""
