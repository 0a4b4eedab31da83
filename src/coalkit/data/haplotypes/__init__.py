"""Windows of phased haplotypes, and their perfect phylogenies."""
