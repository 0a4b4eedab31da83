"""Tests of the data against the model's assumptions, made before any sampling."""
