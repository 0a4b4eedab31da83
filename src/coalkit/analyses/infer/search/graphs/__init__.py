"""The search for admixture edges."""
