"""The probability of a gene tree on an admixture graph."""
