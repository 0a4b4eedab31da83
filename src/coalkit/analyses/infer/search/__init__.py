"""The search for the most likely model. It knows the data only through `Evidence`."""
