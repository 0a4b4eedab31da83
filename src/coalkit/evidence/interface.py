"""All that search and assessment may ask of the data. Each kind of evidence implements `Evidence`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import Any, NamedTuple, Protocol

from coalkit.arrays import Booleans, Floats
from coalkit.evidence.comparison import Alternative, Interchange
from coalkit.models.constraints import Constraints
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
    precision: Precision
    stream: int | str
    """Tells repeated fits of one model apart, so that each has random numbers of its own."""
    give_up_below: float = -math.inf
    """A fit may stop once it plainly cannot reach this log-likelihood."""


@dataclass(frozen=True, eq=False)
class Fit:
    """A model at its best parameters."""

    model: PopulationTree
    log_likelihood: float
    error: float
    """The Monte Carlo error of `log_likelihood`; 0 when it is exact."""
    by_block: Floats
    """The terms of `log_likelihood`. Blocks are independent, and are what is resampled."""
    details: Any = field(default=None, repr=False)
    """For the evidence that made the fit, and for nobody else."""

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
class Lengths:
    """By branch, in coalescent units."""

    length: Floats
    standard_error: Floats
    unknown: dict[int, Unknown]
    floors: dict[int, float] = field(default_factory=dict)
    """For each unbounded branch, the low end of its 95% interval."""
    uncorrected: Floats | None = None
    """The maximum-likelihood lengths, if `length` corrects a bias of theirs."""
    are_relative: bool = False
    """Whether they are only roughly in proportion to coalescent units, and so have no intervals."""


class LocusTerms(NamedTuple):
    """A model's log-likelihood and its Monte Carlo variance, by locus."""

    log_likelihood: Floats
    variance: Floats


class PairExcess(NamedTuple):
    """How much closer pairs of populations lie in the data than under a model, up to a change of lengths."""

    measured: Booleans
    """Which pairs, in the order of `numpy.triu_indices`, the other fields hold."""
    excess: Floats
    influence: Floats
    """Independent parts of the error (rows) by pair: the covariance is this matrix's inner product."""
    degrees: int
    """The degrees of freedom of that covariance."""


class Evidence(Protocol):
    constraints: Constraints
    seed: int
    num_blocks: int
    precisions: Sequence[Precision]
    """Those past ROUGH that differ for these data, in rising order, and so ending with FINE."""
    identifies_root: bool
    """Whether enough data of this design would place the root."""
    depends_on_root: bool
    """If not, `constraints` hold the root at any one place, and `root_chances` says where it really is."""

    @property
    def pilot(self) -> "Evidence | None":
        """A small share of the same data, if trying models on that first saves time."""

    def fingerprint(self) -> str:
        """A digest of the data, by which a checkpoint knows them."""

    def start_tree(self) -> PopulationTree: ...

    def fit(self, model: PopulationTree, options: FitOptions, workers: Workers) -> Fit:
        """The model's own parameters are the start."""

    def fit_all(self, models: Sequence[PopulationTree], options: FitOptions, workers: Workers) -> list[Fit]:
        """Like `fit`, as tasks that a cluster can take. These fits need not serve `score_interchanges`."""

    def score_interchanges(self, fit: Fit, branches: Sequence[int], workers: Workers) -> list[Interchange]:
        """Both interchanges at each branch, all at once, with only the nearest lengths refitted, freely."""

    def root_chances(self, fit: Fit, replicates: int) -> Floats:
        """By branch, for evidence whose likelihood does not depend on the root."""

    def unknown_lengths(self, model: PopulationTree) -> dict[int, Unknown]:
        """The branches that no amount of data of this design would identify."""

    def estimate_lengths(self, fit: Fit, workers: Workers) -> Lengths: ...

    def by_locus(self, fit: Fit) -> LocusTerms:
        """With 0 for an outlier."""

    def score_outliers(self, model: PopulationTree, workers: Workers) -> LocusTerms:
        """The terms of the loci that were left out of every fit, with 0 for the others."""

    def pair_excess(self, fit: Fit) -> PairExcess: ...
