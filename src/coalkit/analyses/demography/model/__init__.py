"""What is estimated: the size history, the priors, and the quantities that are reported."""
