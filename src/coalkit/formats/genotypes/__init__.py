"""Files of genotypes and of simulated haplotypes."""
