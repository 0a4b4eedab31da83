"""All that search and assessment may ask of the data. Each kind of evidence implements `Evidence`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import Any, NamedTuple, Protocol

import numpy as np

from coalkit.arrays import Booleans, Floats
from coalkit.evidence.comparison import Alternative, Interchange
from coalkit.models.constraints import Constraints
from coalkit.models.population_graph import PopulationGraph, Pulse
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.parallel import Workers


class Precision(IntEnum):
    """How small a Monte Carlo error a fit is for. What that costs is the evidence's affair."""

    ROUGH = 0
    """Enough to see clear gains."""
    STEADY = 1
    """Enough for the comparisons that support rests on."""
    FINE = 2
    """Enough to report; exact if that is cheap."""


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    precision: Precision = Precision.FINE
    stream: int | str = 0
    """Tells repeated fits of one model apart, so that each has random numbers of its own."""
    give_up_below: float = -math.inf
    """A fit may stop once it plainly cannot reach this log-likelihood."""


@dataclass(frozen=True, eq=False)
class Fit:
    """A tree or graph at its best parameters, which are on the evidence's own scale."""

    model: PopulationGraph
    log_likelihood: float
    error: float = 0.0
    """The Monte Carlo error of `log_likelihood`; 0 when it is exact."""
    by_block: Floats = field(default_factory=lambda: np.empty(0))
    """The terms of `log_likelihood`, shaped (blocks,). Blocks are independent, and are what is resampled. The
    many fits that a `Surrogate` lists have none."""
    details: Any = field(default=None, repr=False)
    """For the evidence that made the fit, and for nobody else."""
    key: int = 0
    """From a `Surrogate`: equal for graphs that differ only in their root."""

    def against(self, best: "Fit") -> Alternative:
        gain, error = self.log_likelihood - best.log_likelihood, math.hypot(self.error, best.error)
        return Alternative(gain, error, self.by_block - best.by_block, self.model)


class Unknown(StrEnum):
    """Why a length is not identifiable."""

    ONE_LINEAGE = "the branch never holds two lineages"
    ONE_COPY = "the population never has two copies of a SNP that differ"
    ABOVE_ALL = "no gene tree's shape depends on the branch"
    ONLY_THE_SUM = "only the sum of the two branches at the root can be told"
    UNBOUNDED = "no locus sets an upper limit"
    NO_PAIR = "no locus holds the pairs of populations that would tell it"


@dataclass(frozen=True, eq=False)
class Parameters:
    """What is reported of a fit. Arrays have an entry for each node of the major tree, unless they say."""

    model: PopulationGraph
    """In coalescent units."""
    length: Floats
    standard_error: Floats
    unknown: dict[int, Unknown]
    floors: dict[int, float] = field(default_factory=dict)
    """For each unbounded branch, the low end of its 95% interval."""
    uncorrected: Floats | None = None
    """The maximum-likelihood lengths, if `length` corrects a bias of theirs."""
    are_relative: bool = False
    """Whether they are only roughly in proportion to coalescent units, and so have no intervals."""
    proportion_error: Floats = field(default_factory=lambda: np.empty(0))
    """For each admixed node; infinite if other parameters can make up for any change."""


class LocusTerms(NamedTuple):
    """A model's log-likelihood and its Monte Carlo variance, each shaped (loci,)."""

    log_likelihood: Floats
    variance: Floats


class PairExcess(NamedTuple):
    """How much closer pairs of populations lie in the data than under a model, up to a change of lengths."""

    measured: Booleans
    """Which pairs, in the order of `numpy.triu_indices`, the other fields hold."""
    excess: Floats
    influence: Floats
    """Independent parts of the error, shaped (parts, pairs). The covariance is their inner product."""
    degrees: int
    """The degrees of freedom of that covariance."""


class Rest(Protocol):
    """The data without one part that artefacts follow. All other parameters are fitted afresh."""

    part: str
    name: str

    def scores_of_pulse(self, graph: PopulationGraph, admixed: int) -> tuple[float, float]:
        """In standard errors: how clearly these data show it, and how clearly they would if they had it as
        strongly as all the data do."""

    def proportion(self, graph: PopulationGraph, admixed: int) -> float: ...

    def gains_of_interchanges(self, tree: PopulationTree) -> dict[int, list[float]]:
        """For each node whose split is not trivial."""

    def chance_of_root(self, tree: PopulationTree) -> float | None:
        """That it is where this tree has it; None if these data cannot place a root."""


class SearchEvidence(Protocol):
    """What a search needs."""

    constraints: Constraints
    num_blocks: int
    precisions: Sequence[Precision]
    """Those past ROUGH that differ for these data, in rising order, and so ending with FINE."""

    @property
    def pilot(self) -> "SearchEvidence | None":
        """A small share of the same data, if trying models on that first saves time."""
        return None

    def fingerprint(self) -> str:
        """A digest of the data, by which a checkpoint knows them."""

    def start_tree(self) -> PopulationTree: ...

    def fit(self, model: PopulationGraph, options: FitOptions, workers: Workers) -> Fit:
        """The model's own parameters are the start."""

    def fit_all(self, models: Sequence[PopulationGraph], options: FitOptions, workers: Workers) -> list[Fit]:
        """Like `fit`, as tasks that a cluster can take. These fits have no details."""

    def score_interchanges(self, fit: Fit, branches: Sequence[int], workers: Workers) -> list[Interchange]:
        """Both interchanges at each branch of a tree, with only the nearest lengths refitted, freely."""

    def is_attraction(self, pulse: Pulse, gains: Floats) -> bool:
        """Whether long-branch attraction explains what the pulse gains, which is shaped (blocks,)."""
        return False


class Evidence(SearchEvidence, Protocol):
    """What it takes to assess a fit too. Some kinds of evidence need only the defaults."""

    identifies_root: bool
    """Whether enough data of this design would place the root."""

    def parameters(self, fit: Fit, workers: Workers) -> Parameters: ...

    def unknown_lengths(self, tree: PopulationTree) -> dict[int, Unknown]:
        """The branches that no amount of data of this design would identify."""

    def pair_excess(self, fit: Fit) -> PairExcess: ...

    def root_chances(self, fit: Fit) -> Floats | None:
        """For each branch of a tree, the chance that the root is on it; None if the likelihood places it.

        Otherwise `constraints` hold the root at any one place during the search.
        """
        return None

    def by_locus(self, fit: Fit, workers: Workers) -> LocusTerms:
        """With 0 for an outlier."""
        return LocusTerms(fit.by_block, np.zeros(self.num_blocks))

    def score_outliers(self, model: PopulationGraph, workers: Workers) -> LocusTerms:
        """The terms of the loci that were left out of every fit, with 0 for the others."""
        return LocusTerms(*np.zeros((2, self.num_blocks)))

    def log_volume(self, graph: PopulationGraph) -> float:
        """What turns a fitted graph's log-likelihood into its mean over the parameters, up to a constant.

        A tangled graph can tie with a plain one, but only for a narrow choice of its parameters. This is not
        worth having where the Monte Carlo error is as large as the difference that it makes.
        """
        return 0.0

    def residuals(self, fit: Fit) -> list[tuple[list[int], float]]:
        """Quartets of populations and the z of their f4 residuals, the worst first."""
        return []

    def rests(self) -> list[Rest]:
        return []
