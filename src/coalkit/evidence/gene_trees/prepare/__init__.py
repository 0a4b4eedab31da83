"""From loci to the gene trees that are fitted, and replicates like them."""
