"""Files of aligned sequences, and the loci within them."""
