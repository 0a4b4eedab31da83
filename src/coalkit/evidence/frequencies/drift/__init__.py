"""The likelihood of allele frequencies under drift on a population graph."""
