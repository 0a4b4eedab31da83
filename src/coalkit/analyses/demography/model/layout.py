"""The fixed data of all the loci, end to end in the arrays that kernels read."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coalkit.analyses.demography.inputs.loci import LocusData
from coalkit.arrays import Booleans, Floats, Integers
from coalkit.phylogeny.sites import ANY_BASE, Masks
from coalkit.phylogeny.substitution import rate_table

_MOST_PARSIMONY_SITES = 4096
# Loops over parsimony's sites then end on a whole vector register.
_PARSIMONY_PADDING = 32


class LociLayout(NamedTuple):
    """Tips, nodes and subsets run through one locus after another. Columns are padded to the widest locus."""

    node_starts: Integers
    subset_starts: Integers
    """Each locus's first node or subset, and then the total, shaped (loci + 1,)."""
    inheritance: Floats
    dated: Booleans
    rate_weights: Floats
    """The loci's rates, weighted by these, sum to 1."""
    tip_ranges: Floats
    """The least and greatest age of a tip, shaped (nodes, 2)."""
    frequencies: Floats
    """Base frequencies, shaped (subsets, 4)."""
    subset_sizes: Floats
    masks: Masks
    """The bases that each letter allows, shaped (tips, patterns)."""
    informative: Masks
    """The same at the sites that parsimony scores, shaped (tips, sites)."""
    weights: Floats
    """The number of columns that show each pattern, shaped (loci, patterns)."""
    bounds: Integers
    """Each subset's first pattern, as in `Sites`, shaped (loci, most subsets + 1)."""
    rate_table: Floats


def lay_out(loci: Sequence[LocusData], reference: int | None, categories: int) -> LociLayout:
    sites = [locus.sites for locus in loci]
    subsets = [subset for each in sites for subset in each.subsets()]
    weights = np.ones(len(loci)) if reference is None else np.arange(len(loci)) == reference
    informative = [each.informative(_MOST_PARSIMONY_SITES) for each in sites]
    return LociLayout(
        node_starts=np.cumsum([0, *(2 * each.num_sequences - 1 for each in sites)]),
        subset_starts=np.cumsum([0, *(len(each.bounds) - 1 for each in sites)]),
        inheritance=np.array([locus.inheritance for locus in loci]),
        dated=np.array([locus.age_ranges.any() for locus in loci]),
        rate_weights=weights / weights.sum(),
        tip_ranges=np.vstack([np.pad(each.age_ranges, ((0, len(each.names) - 1), (0, 0))) for each in loci]),
        frequencies=np.array([subset.frequencies() for subset in subsets]),
        subset_sizes=np.array([subset.weights.sum() for subset in subsets]),
        masks=_stacked([each.masks for each in sites], ANY_BASE),
        informative=_stacked(informative, ANY_BASE, _PARSIMONY_PADDING),
        weights=_stacked([each.weights[None] for each in sites], 0),
        bounds=_stacked([each.bounds[None] for each in sites], 0),
        rate_table=rate_table(categories),
    )


def _stacked(tables: list[NDArray], filler: int, multiple: int = 1) -> NDArray:
    """The tables' rows, all as wide as the widest, rounded up to a multiple."""
    width = max(table.shape[1] for table in tables)
    width += -width % multiple
    padded = [np.pad(each, ((0, 0), (0, width - each.shape[1])), constant_values=filler) for each in tables]
    return np.ascontiguousarray(np.vstack(padded))
