"""Carries the check of the samples over to their haplotypes."""

import numpy as np

from coalkit.data.checks.review import MOSTLY_UNPHASED, Review
from coalkit.data.haplotypes.phylogeny import perfect_phylogeny
from coalkit.data.haplotypes.quality import PROBED_LOCI
from coalkit.data.haplotypes.windows import evenly
from coalkit.data.links import with_loci
from coalkit.data.loading import LoadedLoci
from coalkit.errors import some_of
from coalkit.formats.input_kind import InputKind

SELDOM_IN_TREES = 0.5


def treated_loci(loaded: LoadedLoci, review: Review) -> LoadedLoci:
    if (treatment := review.snps.treatment) is None:
        return loaded
    number_of = {name: place for place, name in enumerate(review.snps.samples)}
    return with_loci(loaded, [treatment.of_locus(locus, number_of) for locus in loaded.haplotypes or ()])


def objection_to_loci(loaded: LoadedLoci, review: Review) -> str | None:
    """Why gene trees from these haplotypes would be wrong, if they would."""
    snps, loci, treatment = review.snps, loaded.haplotypes or [], review.snps.treatment
    if review.has_biased_gaps or (treatment is not None and treatment.merged_batches):
        return "missing calls follow the allele, as after merging files that were called apart"
    genotypes, names = snps.genotypes, np.array(snps.populations, dtype=object)
    unphased, heterozygous = (
        np.bincount(snps.population, each) for each in (genotypes.unphased, genotypes.heterozygous)
    )
    if (is_unphased := unphased > MOSTLY_UNPHASED * heterozygous).any():
        return f"most heterozygotes of {some_of(list(names[is_unphased]))} are unphased"
    if loaded.kind is InputKind.MS or not any((locus.alleles < 0).any() for locus in loci):
        return None
    # A gene tree gives up its gappiest haplotypes, and so may lose one population again and again.
    present, kept = np.zeros((2, len(loaded.populations)))
    for locus in (probed := evenly(loci, PROBED_LOCI)):
        leaves = perfect_phylogeny(locus).tree.taxon
        present[locus.population] += 1
        kept[locus.population[leaves[leaves >= 0]]] += 1
    is_lost = kept < SELDOM_IN_TREES * (len(probed) if loaded.kind is InputKind.VCF else present)
    if lost := [name for name, each in zip(loaded.populations, is_lost, strict=True) if each]:
        return f"most gene trees would lack {some_of(lost)}, for missing calls"
    return None
