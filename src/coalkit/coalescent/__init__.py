"""The probability of a gene tree, one module per engine."""
