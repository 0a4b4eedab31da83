"""How far a fitted model can be trusted. It knows the data only through `Evidence`."""
