"""Study design: how many sites, and which genomes."""
