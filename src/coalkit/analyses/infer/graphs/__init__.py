"""The search for admixture graphs, and how sure its result is."""
