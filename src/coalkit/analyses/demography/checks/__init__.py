"""Tests of the data against the model's assumptions, before sampling and after it."""
