"""The haplotypes of one locus."""

import itertools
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
    """Sites x haplotypes: 0, 1 or `MISSING`. Every site varies; singletons are included."""
    polarised: Booleans
    """For each site, whether allele 0 is known to be ancestral."""
    contig: str | None = None
    start: int | None = None
    """As in BED: counted from 0, and `end` is the first base past the locus."""
    end: int | None = None
    site_positions: Integers | None = None
    """Counted from 0, like `start`."""

    def of_haplotypes(self, is_kept: Booleans) -> "Locus":
        """With only the sites that still vary."""
        alleles = self.alleles[:, is_kept]
        varies = (alleles == 0).any(axis=1) & (alleles == 1).any(axis=1)
        return replace(
            self,
            population=self.population[is_kept],
            haplotype_names=tuple(itertools.compress(self.haplotype_names, is_kept)),
            alleles=alleles[varies],
            polarised=self.polarised[varies],
            site_positions=None if self.site_positions is None else self.site_positions[varies],
        )


def polarise_by_major_allele(locus: Locus) -> Locus:
    """Take the commoner allele as ancestral, as Wu (2015) did. A tie leaves the site unpolarised."""
    excess = (locus.alleles == 1).sum(axis=1) - (locus.alleles == 0).sum(axis=1)
    flip = (excess > 0)[:, None] & (locus.alleles >= 0)
    return replace(locus, alleles=locus.alleles ^ flip, polarised=excess != 0)
