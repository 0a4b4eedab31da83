"""One check of the samples, for every kind of evidence that comes from genotypes."""
