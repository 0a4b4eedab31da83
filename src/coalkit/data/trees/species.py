"""Tells the alignments that need gene trees by maximum likelihood from those of one mutation a site."""

import numpy as np

from coalkit.arrays import Floats
from coalkit.data.genotypes.genotypes import Genotypes
from coalkit.data.trees.likelihood_trees import BASES, called_rows
from coalkit.formats.alignments.alignment import Alignment
from coalkit.statistics.resampling import evenly

MANY_THIRD_BASES = 0.1
"""As a share of the variable columns. More again have then mutated twice to show only two bases."""
FEWEST_THIRD_BASES = 20
MOST_SEQUENCES = 1000
SPECIES_DIVERGENCE = 0.01
"""Differences a site. From here on, repeated mutations rival a short branch's own."""
MOST_WITHIN = 0.5
"""Sequences of one species differ by less than this share of what those of two do."""
PROBED_LOCI = 200
"""So many tell a mean divergence to within a tenth."""
TOO_DIVERGENT = "the sequences are too divergent for one mutation a site"


def are_divergent(genotypes: Genotypes) -> bool:
    """Repeated mutations make sites conflict, as recombination does. Only they give a site a third base."""
    variable, third = _usable_columns(genotypes)
    return third >= max(MANY_THIRD_BASES * variable, FEWEST_THIRD_BASES)


def are_of_species(genotypes: Genotypes) -> bool:
    """Whether each population has one sequence, or they lie far apart and their own sequences close.

    Only the sites that two sequences share are compared, so gaps have no say.
    """
    if not genotypes.has_invariants or not _usable_columns(genotypes)[0]:
        return False
    population_of, total, within = genotypes.samples.population_of, np.zeros(2), np.zeros(2)
    for alignment in evenly(_alignments(genotypes), PROBED_LOCI):
        population = np.array([population_of[name] for name in alignment.names])
        total += _differences(alignment.letters)
        within += sum(_differences(alignment.letters[population == each]) for each in np.unique(population))
    if not within[1]:
        return True
    differing, compared = total - within
    divergence = differing / max(compared, 1)
    return bool(divergence >= SPECIES_DIVERGENCE and within[0] / within[1] < MOST_WITHIN * divergence)


def _alignments(genotypes: Genotypes) -> list[Alignment]:
    return [
        called_rows(each, genotypes.samples.population_of, BASES) for each in genotypes.alignments.values()
    ]


def _usable_columns(genotypes: Genotypes) -> tuple[int, int]:
    """Those that vary, and those with a third base. None count if no trees can be built, as of diploids."""
    alignments = _alignments(genotypes)
    if not alignments or max(len(each.names) for each in alignments) > MOST_SEQUENCES:
        return 0, 0
    variable, third, two_base = np.sum([_count_columns(each) for each in alignments], axis=0).tolist()
    return (variable, third) if two_base <= variable / 2 else (0, 0)


def _count_columns(alignment: Alignment) -> tuple[int, int, int]:
    """Those that vary, those with a third base, and those with a code for two bases."""
    bases = np.sum([(alignment.letters == base).any(axis=0) for base in BASES], axis=0)
    two_base = np.isin(alignment.letters, list(b"RYSWKM")).any(axis=0)
    return int(np.sum((bases > 1) | two_base)), int(np.sum(bases > 2)), int(two_base.sum())


def _differences(letters: np.ndarray) -> Floats:
    """Over all ordered pairs of rows: the sites that differ, and those that were compared."""
    counts = np.array([np.count_nonzero(letters == base, axis=0) for base in BASES], dtype=float)
    known = counts.sum(axis=0)
    return np.array([known @ known - np.sum(counts**2), known @ (known - 1)])
