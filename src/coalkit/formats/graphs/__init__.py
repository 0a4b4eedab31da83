"""Files of admixture graphs."""
