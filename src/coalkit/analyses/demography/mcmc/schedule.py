"""How often to make each move, and what an iteration then costs. Both depend only on the data's sizes."""

from typing import NamedTuple

import numpy as np

from coalkit.analyses.demography.model.specification import DemographicModel
from coalkit.arrays import Floats

# Between sequences more different than this, the fast sites hide many substitutions.
_HIDING_DIVERSITY = 0.05


class Schedule(NamedTuple):
    """How often an iteration makes each move. Those from `shuffles` to `one_rate` are in every round."""

    substitution: int = 0
    rounds: int = 1
    shuffles: int = 0
    times: int = 0
    tips: int = 0
    size: int = 0
    skygrid: int = 0
    scale: int = 0
    ridge: int = 0
    bumps: int = 0
    clock_rate: int = 0
    clock_scale: int = 0
    locus_rates: int = 0
    locus_stretches: int = 0
    one_rate: int = 0
    shape: int = 0
    free_scale: int = 0
    root: int = 0
    interchanges: float = 0.0
    """The chance of a sweep."""
    regrafts: float = 0.0
    """The number of tries for each tip."""


def plan_moves(model: DemographicModel) -> Schedule:
    """Rounds cost nothing per site, so long alignments afford more of them."""
    vectors = np.mean([len(locus.sites.weights) for locus in model.loci]) * model.categories
    dated = model.layout.dated.any()
    skygrid = model.history == "skygrid"
    has_gamma = model.categories > 1
    # Moves of the topology get about a third of the time. With rate categories, the others cost more.
    searching = (1.0 if has_gamma else 0.5) * model.free_topology
    hiding = has_gamma and any(locus.sites.diversity() > _HIDING_DIVERSITY for locus in model.loci)
    return Schedule(
        substitution=1,
        rounds=int(max(vectors // (64 if dated else 128), 8 if dated or model.history != "constant" else 2)),
        shuffles=int(model.free_topology),
        times=1,
        tips=int(np.ptp(model.layout.tip_ranges, axis=1).any()),
        size=int(not skygrid),
        skygrid=3 * skygrid,
        # Few stretches of the genealogy across a skygrid's knots are accepted, so more are tried.
        scale=4 if skygrid else 2,
        free_scale=(3 if skygrid else 1) * hiding,
        ridge=2 * (model.history == "exponential"),
        bumps=4 * skygrid,
        clock_rate=int(model.clock.fixed_rate is None),
        clock_scale=2 * (model.clock.fixed_rate is None),
        locus_rates=int(model.locus_rates is None),
        locus_stretches=int(model.locus_rates is None),
        one_rate=2 * (model.locus_rates is None),
        shape=3 * has_gamma - hiding,
        root=4,
        interchanges=searching,
        regrafts=searching / 8,
    )


def seconds_per_locus(model: DemographicModel) -> Floats:
    """A rough figure for each locus's part of an iteration. A measured one would make results vary."""
    tips, patterns = np.array([locus.sites.masks.shape for locus in model.loci]).T
    return 10e-9 * tips * (patterns * model.categories + 100)


def seconds_per_iteration(model: DemographicModel) -> float:
    tips = np.array([len(locus.names) for locus in model.loci])
    # Moving one node's time looks at every other's.
    rounds = plan_moves(model).rounds * (tips * (400e-9 + 0.3e-9 * tips)).sum()
    variable = sum(locus.sites.weights.sum() * locus.sites.diversity() for locus in model.loci)
    return float(seconds_per_locus(model).sum() + rounds + 2e-6 * variable)
