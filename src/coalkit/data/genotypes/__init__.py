"""Streams genotypes of any phase and ploidy, in blocks."""
