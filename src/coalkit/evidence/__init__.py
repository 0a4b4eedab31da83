"""What the data say about a model: one package for each kind of evidence."""
