"""The likelihood of gene tree topologies, given or built from haplotypes."""
