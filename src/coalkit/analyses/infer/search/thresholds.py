"""The thresholds of the search. Gains and margins are in log-likelihood."""

SMALLEST_GAIN = 0.005
"""A move must gain this much. The optimiser itself stops about this short of the top."""
NEGLIGIBLE = 0.2
"""An alternative that cannot gain this much is worth no more draws: no test could tell it from the best."""
TIE = 0.05
"""Fits of one model from different starts differ by up to this."""
MOST_BROKEN_CLADES = 4
"""Longer regrafts are reached in several steps."""
FALSE_GAINS = 0.25
"""How many moves the draws alone would win in a round, if every branch were a tie. A large tree makes so many
comparisons that each must be clearer, or the search would never end."""
MOST_REFITTED = 8
"""Each regraft of a step costs a fit of its own. Half as many rivals are refitted at dearer precisions."""
