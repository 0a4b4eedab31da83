"""From sequences to gene trees: substitution models, pruning and the search for a likely tree."""
