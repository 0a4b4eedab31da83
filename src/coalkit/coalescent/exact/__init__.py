"""Engines that sum over every history."""
