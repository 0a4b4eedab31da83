"""The pairwise method, for very large samples."""
