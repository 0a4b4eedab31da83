"""What gene trees say without a likelihood: distances, quartets and conflicts."""
