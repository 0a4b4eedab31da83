"""Every use of Numba's and llvmlite's internals. Check these when either is upgraded."""
