"""Allele frequencies, reduced to their moments by block."""
