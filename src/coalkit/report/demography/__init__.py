"""The files of `demography`."""
