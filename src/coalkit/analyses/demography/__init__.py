"""Population size and growth from an alignment."""
