"""Loci from files that hold whole loci: alignments and ms output."""

import itertools
from collections.abc import Sequence

import numpy as np

from coalkit.account import Account
from coalkit.arrays import Integers
from coalkit.counts import Count, LeftOut
from coalkit.data.haplotypes.locus import Locus
from coalkit.data.haplotypes.ms_samples import ms_samples
from coalkit.data.options import InputOptions
from coalkit.data.samples import Samples, choose_samples
from coalkit.data.sites import MISSING, Alleles, agreed_allele, recode, variation, well_called
from coalkit.errors import InputError
from coalkit.formats.genotypes.ms import read_ms
from coalkit.formats.text import FilePath

MOSTLY_AMBIGUOUS = 0.5

_BASE_NUMBER = np.full(256, MISSING, dtype=np.int8)
_BASE_NUMBER[list(b"ACGT")] = range(4)
_IS_TWO_BASES = np.isin(np.arange(256), list(b"RYSWKM"))


def alignment_loci(
    paths: Sequence[FilePath], options: InputOptions, account: Account
) -> tuple[tuple[str, ...], list[Locus]]:
    """Each sequence is a haplotype."""
    from coalkit.data.alignments import read_alignments

    alignments = read_alignments(paths, options, account)
    names = list(dict.fromkeys(name for _, alignment in alignments for name in alignment.names))
    samples = choose_samples(names, options, account, are_haplotypes=True)
    loci, variable = [], 0
    for locus_name, alignment in alignments:
        row_of = {name: row for row, name in enumerate(alignment.names)}
        chosen = [name for name in samples.population_of if name in row_of]
        letters = alignment.letters[[row_of[name] for name in chosen]].T
        calls = np.ascontiguousarray(_BASE_NUMBER[letters])
        seen, ambiguous = variation(calls), _IS_TWO_BASES[letters].any(axis=1)
        variable += int(np.sum(ambiguous | (seen.low < seen.high)))
        account.count(Count.COLUMNS_READ, len(calls))
        account.count(Count.AMBIGUOUS_COLUMNS, np.count_nonzero(ambiguous))
        outgroup = alignment.letters[[row_of[name] for name in samples.ancestral if name in row_of]]
        ancestral = agreed_allele(_BASE_NUMBER[outgroup.T])
        loci.append(_locus(locus_name, chosen, calls, ancestral, samples, account))
    if (ambiguous_sites := account.counts[Count.AMBIGUOUS_COLUMNS]) > MOSTLY_AMBIGUOUS * variable:
        raise InputError(
            f"the sequences look like unphased diploids: {ambiguous_sites:,} of {variable:,} variable "
            "columns hold a code such as R or Y. Gene trees need haplotypes, so phase them or use --evidence "
            "frequencies"
        )
    return samples.populations, loci


def ms_loci(
    paths: Sequence[FilePath], options: InputOptions, account: Account
) -> tuple[tuple[str, ...], list[Locus]]:
    """Each replicate is a locus."""
    outputs = [read_ms(path) for path in paths]
    samples = ms_samples(outputs, paths, options, account)
    chosen = list(samples.population_of)
    columns = [int(name) - 1 for name in chosen]
    replicates = [replicate for output in outputs for replicate in output.replicates]
    account.count(LeftOut.PAST_MAX_LOCI, len(replicates) - len(replicates[: options.max_loci]))
    ancestral = 0 if options.ancestral == "auto" else MISSING
    return samples.populations, [
        _locus(
            f"replicate{number}",
            chosen,
            calls.take(columns, axis=1),
            np.full(len(calls), ancestral),
            samples,
            account,
        )
        for number, calls in enumerate(replicates[: options.max_loci], 1)
    ]


def _locus(
    name: str, haplotypes: list[str], calls: Alleles, ancestral: Integers, samples: Samples, account: Account
) -> Locus:
    keep = well_called(calls, account)
    calls = calls.compress(keep, axis=1)
    names = tuple(itertools.compress(haplotypes, keep))
    low, high, is_multiallelic = variation(calls)
    sites = np.flatnonzero((low < high) & ~is_multiallelic)
    account.count(LeftOut.MULTIALLELIC_COLUMNS, np.count_nonzero(is_multiallelic))
    alleles, polarised = recode(calls[sites], low[sites], high[sites], ancestral[sites])
    account.count(Count.MISSING_CALLS, np.count_nonzero(alleles < 0))
    population = np.array([samples.population_of[name] for name in names], dtype=int)
    return Locus(name, population, names, alleles, polarised)
