"""One package or module for each question that a user asks."""
