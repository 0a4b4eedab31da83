"""From input files to samples, loci and an account of what was left out."""
