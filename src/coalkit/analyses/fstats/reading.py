"""The genotypes behind f-statistics: as they were called, but with pseudo-haploid samples as one copy."""

import numpy as np

from coalkit.data.checks.copies import find_single_copies
from coalkit.data.checks.survey import Survey
from coalkit.data.genotypes.reading import read_genotypes
from coalkit.data.genotypes.snp_data import SnpData
from coalkit.data.genotypes.treatment import Treatment
from coalkit.data.inputs import Paths, inspect_inputs
from coalkit.data.options import InputOptions
from coalkit.errors import InputError, some_of
from coalkit.formats.input_kind import InputKind
from coalkit.runtime.parallel import Workers


def read_snps(inputs: Paths, options: InputOptions, workers: Workers) -> SnpData:
    files, kind = inspect_inputs(inputs, options)
    if kind.holds_trees:
        raise InputError(f"f-statistics need genotypes or allele counts, not {kind.value}", files[0])
    if idle := options.for_haplotypes(kind):
        raise InputError(f"{idle[0]} does not apply to f-statistics; leave it out")
    snps = SnpData(read_genotypes(files, kind, options, workers))
    snps.check_size()
    if len(snps.populations) < 2:
        raise InputError("f-statistics need two populations or more, and the data have one")
    return snps if kind is InputKind.ALLELE_COUNTS else _with_pseudo_haploids(snps)


def _with_pseudo_haploids(snps: SnpData) -> SnpData:
    """Drawing one allele from an inbred sample, as `infer` does, would move f4 off its published value."""
    survey, nobody = Survey(*snps.pilot, snps.population), np.zeros(len(snps.samples), dtype=bool)
    lacks_heterozygotes = nobody.copy()
    lacks_heterozygotes[list(find_single_copies(survey, ~nobody))] = True
    has_some = survey.heterozygosity.any(axis=0)
    messages = {
        "Samples with no heterozygotes are taken as pseudo-haploid, and count as one copy": ~has_some,
        "Samples with few heterozygotes (inbred, or of low depth) raise f2, Fst and a target's f3": has_some,
    }
    for message, applies in messages.items():
        if names := [snps.samples[each] for each in np.flatnonzero(lacks_heterozygotes & applies)]:
            snps.genotypes.account.warn(f"{message}: {some_of(names)}.")
    return snps.treated(Treatment(nobody, lacks_heterozygotes & ~has_some))
