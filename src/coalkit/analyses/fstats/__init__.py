"""f2, Fst, f3, f4, D and f4-ratios, with block-jackknife errors."""
