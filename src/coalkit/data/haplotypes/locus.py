"""The haplotypes of one locus."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from coalkit.arrays import Booleans, Integers

Alleles = NDArray[np.int8]
MISSING = -1


@dataclass(frozen=True, eq=False)
class Locus:
    """Biallelic sites of a stretch that is taken not to recombine. It may have no sites."""

    name: str
    population: Integers
    """Each haplotype's population. The haplotypes of an individual are adjacent."""
    haplotype_names: tuple[str, ...]
    alleles: Alleles
    """Sites x haplotypes: 0, 1 or `MISSING`. Every site varies; singletons are included."""
    polarised: Booleans
    """For each site, whether allele 0 is known to be ancestral."""
    contig: str | None = None
    start: int | None = None
    """As in BED: counted from 0, and `end` is the first base past the locus."""
    end: int | None = None
    site_positions: Integers | None = None
    """Counted from 0, like `start`."""
