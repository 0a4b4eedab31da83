"""From the files and the options to loci, sampling times and units."""
