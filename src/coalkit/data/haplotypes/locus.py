"""The haplotypes of one locus."""

from dataclasses import dataclass, replace

from coalkit.arrays import Booleans, Integers
from coalkit.data.sites import Alleles


@dataclass(frozen=True, eq=False)
class Locus:
    """Biallelic sites of a stretch that is taken not to recombine. It may have no sites."""

    name: str
    population: Integers
    """Each haplotype's population. The haplotypes of an individual are adjacent."""
    haplotype_names: tuple[str, ...]
    alleles: Alleles
    """Shaped (sites, haplotypes): 0, 1 or `MISSING`. Every site varies; singletons are included."""
    polarised: Booleans
    """For each site, whether allele 0 is known to be ancestral."""
    contig: str | None = None
    start: int | None = None
    """As in BED: counted from 0, and `end` is the first base past the locus."""
    end: int | None = None
    site_positions: Integers | None = None
    """Counted from 0, like `start`."""

    @property
    def position(self) -> tuple[str, int, int] | None:
        if self.contig is None or self.start is None or self.end is None:
            return None
        return self.contig, self.start, self.end


def polarise_by_major_allele(locus: Locus) -> Locus:
    """Take the commoner allele as ancestral, as Wu (2015) did. A tie leaves the site unpolarised."""
    excess = (locus.alleles == 1).sum(axis=1) - (locus.alleles == 0).sum(axis=1)
    flip = (excess > 0)[:, None] & (locus.alleles >= 0)
    return replace(locus, alleles=locus.alleles ^ flip, polarised=excess != 0)
