"""The model that the chains of one run share, and where its parameters lie in a row of the trace."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from coalkit.analyses.demography.inputs.clock import Clock
from coalkit.analyses.demography.inputs.loci import LocusData
from coalkit.analyses.demography.model.layout import LociLayout, lay_out
from coalkit.analyses.demography.model.priors import Prior
from coalkit.arrays import Floats, Integers

# Under a skygrid, the size is constant between knots, and its log takes a normal step at each
# (Gill et al. 2013).
HISTORIES = ("constant", "exponential", "skygrid")
# A row of the trace holds the parameters, and then these for each locus.
LOCUS_COLUMNS = 3
ROOT, LENGTH, LOG_LIKELIHOOD = range(LOCUS_COLUMNS)


class Values(NamedTuple):
    """The parameters, as parts of one array. Those that a model lacks are held at 0 or 1."""

    shapes: Floats
    sizes: Floats
    growth: Floats
    precision: Floats
    clock_rate: Floats
    locus_rates: Floats
    subset_rates: Floats
    kappas: Floats


@dataclass(frozen=True, eq=False)
class DemographicModel:
    loci: Sequence[LocusData]
    history: str
    knots: Floats
    """The age at which each cell of a skygrid starts. Other histories have one cell."""
    clock: Clock
    categories: int
    priors: Mapping[str, Prior]
    locus_rates: Sequence[float] | None = (1.0,)
    """Relative to the clock's rate; None if they are estimated."""
    reference: int | None = None
    """The locus whose rate is the clock's. By default that is the loci's mean."""
    free_topology: bool = True
    """If not, each chain keeps its first topology, and so has its own target."""

    @cached_property
    def layout(self) -> LociLayout:
        return lay_out(self.loci, self.reference, self.categories)

    @cached_property
    def _ends(self) -> Integers:
        loci, subsets = len(self.loci), int(self.layout.subset_starts[-1])
        return np.cumsum(Values._make([loci, len(self.knots), 1, 1, 1, loci, subsets, subsets]))

    @property
    def num_parameters(self) -> int:
        return int(self._ends[-1])

    @property
    def num_columns(self) -> int:
        """The width of the trace."""
        return self.num_parameters + LOCUS_COLUMNS * len(self.loci)

    def values(self, parameters: Floats) -> Values:
        """Views of the parameters, which lie along the last axis."""
        return Values._make(np.split(parameters, self._ends, axis=-1)[:-1])

    def locus_column(self, trace: Floats, column: int) -> Floats:
        """One of the trace's `LOCUS_COLUMNS`, with the loci along the last axis."""
        return trace[..., self.num_parameters + column :: LOCUS_COLUMNS]

    def nodes_of(self, locus: int) -> slice:
        return slice(*self.layout.node_starts[locus : locus + 2])

    def __getstate__(self) -> dict[str, object]:
        # A cluster may hand arrays back read-only, and kernels would be compiled afresh for those.
        return {name: value for name, value in vars(self).items() if name in self.__dataclass_fields__}
