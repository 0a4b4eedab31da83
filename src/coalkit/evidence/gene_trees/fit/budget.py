"""How many histories are drawn for each locus."""

import numpy as np

from coalkit.coalescent.gene_graphs import Loci
from coalkit.coalescent.sampling.engine import Tuning
from coalkit.evidence.interface import Precision

MOST_COPIES = 256
"""A tree that many loci share needs that many times the draws, up to this, to keep its noise in step."""
ROUGH_DRAWS_IN_ALL = 3200
"""With fewer, noise steers the search. Polytomies hide more of a history, and get twice as many."""
ROUGH_DRAWS = (16, 64)
"""Bounds on a locus's share of those. Polytomies double the lower, and more loci than that halve it."""
SUBSETS_PER_DRAW = 30
"""A draw costs about as much as this many rows of a polytomy's tables, which are filled in any case."""
FINE_COALESCENCES = 4e6
"""The work of one round for the reported fit: about half a second."""


class Budget:
    def __init__(self, loci: Loci) -> None:
        graphs = loci.graphs
        self.copies = np.clip(np.ceil(loci.count), 1, MOST_COPIES).astype(np.int64)
        unresolved = 2 if graphs.pool_start[-1] > len(loci) else 1
        beside_tables = 2.0**graphs.num_inputs @ np.diff(graphs.member_start) / len(loci) / SUBSETS_PER_DRAW
        wanted = max(ROUGH_DRAWS_IN_ALL * unresolved / self.copies.sum(), beside_tables)
        fewest = ROUGH_DRAWS[0] * unresolved // (2 if len(loci) > ROUGH_DRAWS_IN_ALL else 1)
        rough = int(np.clip(wanted, fewest, ROUGH_DRAWS[1]))
        affordable = FINE_COALESCENCES / (self.copies @ (graphs.lineages.sum(axis=1) - 1))
        fine = int(np.clip(affordable, 2 * rough, 8 * rough))
        steady = min(4 * rough, fine)
        # Unless twice the finest draws are affordable, one fit serves both for support and for the report.
        self.precisions = [Precision.STEADY, Precision.FINE][int(affordable < 16 * rough) :]
        fine = fine if Precision.STEADY in self.precisions else steady
        self.draws = {Precision.ROUGH: rough, Precision.STEADY: steady, Precision.FINE: fine}

    def tuning(self, num_draws: int, is_tree: bool) -> Tuning:
        """The more draws, the more it pays to tune them. Only those of a tree can be calibrated."""
        if is_tree:
            is_fine = num_draws >= 2 * ROUGH_DRAWS[1]
            return Tuning(16 if is_fine else 8, rounds=3, tolerance=0.2 if is_fine else 0.5, calibrated=True)
        is_rough = num_draws <= self.draws[Precision.ROUGH]
        return Tuning(6, rounds=1, tolerance=0.2) if is_rough else Tuning(12, rounds=2, tolerance=0.05)
