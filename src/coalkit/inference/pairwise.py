def estimate_pairwise(*a):
    raise NotImplementedError
