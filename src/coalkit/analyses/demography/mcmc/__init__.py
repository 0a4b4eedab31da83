"""The Markov chains: their state, their moves, and when they stop."""
