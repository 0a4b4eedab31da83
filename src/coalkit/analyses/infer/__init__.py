"""The population tree that best explains a set of loci, and how sure it is."""
