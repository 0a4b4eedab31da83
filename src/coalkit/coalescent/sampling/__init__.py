"""The engine that draws histories."""
