"""How work runs: compilation, threads, Dask, seeds, storage and progress."""
