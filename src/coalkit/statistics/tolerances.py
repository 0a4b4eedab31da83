"""When a fit stops."""

MOST_STEPS = 60
"""A fit usually takes under ten. More are for a ridge, along which a parameter runs to a bound."""
FINE_TOLERANCE = 1e-4
"""An exact fit stops this short of the top, which leaves a parameter within 2% of its standard error."""
FLAT = 0.02
"""A change in log-likelihood of less than this is none, to a fit that need not be reported."""
HALVINGS = 30
"""Of a step, an interval or an error, which is then a billionth of what it was."""
