"""The moves of the sampler. Each keeps the posterior by itself."""
