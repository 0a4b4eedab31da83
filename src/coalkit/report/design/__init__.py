"""The files of `design`."""
