"""How often to make each move, and what an iteration then costs. Both depend only on the data's sizes."""

from collections.abc import Sequence

import numpy as np

from coalkit.analyses.demography.chain import Schedule
from coalkit.analyses.demography.histories import SizeHistory
from coalkit.analyses.demography.loci import LocusData
from coalkit.analyses.demography.model import Model, Rates
from coalkit.arrays import Floats

# Between sequences more different than this, the fast sites hide many substitutions.
_HIDING_DIVERSITY = 0.05


def plan_moves(
    loci: Sequence[LocusData], history: SizeHistory, rates: Rates, categories: int, free_topology: bool
) -> Schedule:
    """Rounds cost nothing per site, so long alignments afford more of them."""
    patterns = np.mean([len(locus.sites.weights) for locus in loci])
    dated = any(locus.age_ranges.any() for locus in loci)
    # Moves of the topology get about a third of the time. With rate categories, the others cost more.
    searching = (1.0 if categories > 1 else 0.5) * free_topology
    hiding = categories > 1 and any(locus.sites.diversity() > _HIDING_DIVERSITY for locus in loci)
    schedule = Schedule(
        substitution=1,
        rounds=int(max(patterns * categories // (64 if dated else 128), 8 if dated else 2)),
        shuffles=int(free_topology),
        times=1,
        tips=int(any(np.ptp(locus.age_ranges, axis=1).any() for locus in loci)),
        scale=2,
        clock_rate=int(rates.clock is None),
        clock_scale=2 * (rates.clock is None),
        locus_rates=int(rates.loci is None),
        locus_stretches=int(rates.loci is None),
        one_rate=2 * (rates.loci is None),
        shape=3 * (categories > 1) - hiding,
        free_scale=int(hiding),
        root=4,
        interchanges=searching,
        regrafts=searching / 8,
    )
    return history.with_moves(schedule)


def seconds_per_locus(model: Model) -> Floats:
    """A rough figure for each locus's part of an iteration. A measured one would make results vary."""
    tips, patterns = np.array([locus.sites.masks.shape for locus in model.loci]).T
    return 10e-9 * tips * (patterns * model.categories + 100)


def seconds_per_iteration(model: Model) -> float:
    tips = np.array([len(locus.names) for locus in model.loci])
    # Moving one node's time looks at every other's.
    rounds = model.schedule.rounds * (tips * (400e-9 + 0.3e-9 * tips)).sum()
    variable = sum(locus.sites.weights.sum() * locus.sites.diversity() for locus in model.loci)
    return float(seconds_per_locus(model).sum() + rounds + 2e-6 * variable)
