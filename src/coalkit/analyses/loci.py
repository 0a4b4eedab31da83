"""Which loci a VCF offers, and how many each threshold would leave."""

import math
from dataclasses import dataclass

from coalkit.data.genotypes.snp_data import SnpData
from coalkit.data.haplotypes import windows as rules
from coalkit.data.haplotypes.choosing import choose_windows
from coalkit.data.haplotypes.reading import comment_on_loci, usable_loci
from coalkit.data.inputs import Paths, inspect_inputs, refuse_spectrum
from coalkit.data.loading import read_phased
from coalkit.data.options import InputOptions
from coalkit.errors import InputError
from coalkit.formats.input_kind import InputKind

SURVEYED_RATES = (0.001, 0.01, 0.1, 1.0)
SURVEYED_SPACINGS = (0, 10_000, 100_000, 1_000_000, 10_000_000)


@dataclass(frozen=True)
class ChosenLocus:
    contig: str
    start: int
    end: int
    """As in BED."""
    name: str
    rate: float | None
    """The mean cM/Mb, where a genetic map tells."""
    num_sites: int


@dataclass(frozen=True)
class Threshold:
    spacing: int
    max_rate: float | None
    """None stands for any rate."""
    num_loci: int


@dataclass(frozen=True)
class LocusSurvey:
    loci: list[ChosenLocus]
    thresholds: list[Threshold]
    """Counts among the windows considered, which for a long VCF are a sample of all."""
    summary: dict[str, int]
    warnings: list[str]


def choose_loci(
    paths: Paths, *, options: InputOptions | None = None, threads: int | None = None
) -> LocusSurvey:
    """The loci that inference would use with these options."""
    options = options or InputOptions()
    files, kind = inspect_inputs(paths, options)
    refuse_spectrum(files, kind)
    if kind is not InputKind.VCF:
        raise InputError(f"the file holds {kind.value}, but loci are chosen from a VCF or BCF", files[0])
    snps = SnpData.untreated(read_phased(files, kind, options, threads))
    account = snps.genotypes.account
    choice = choose_windows(snps, account)
    usable = usable_loci(snps, choice.windows, account)
    comment_on_loci(snps.populations, usable, account)
    has_map = options.genetic_map is not None
    rates = {each[:2]: each.rate for each in choice.windows if has_map and each.rate < math.inf}
    loci = [
        ChosenLocus(*place, locus.name, rates.get(place[:2]), len(locus.alleles))
        for locus in usable
        if (place := locus.position) is not None
    ]
    thresholds = []
    for spacing in sorted({*SURVEYED_SPACINGS, choice.spacing or 0}):
        # Windows are taken from the coldest up, so a limit on the rate only ends the list sooner.
        taken = rules.spaced(rules.cold(choice.pool, math.inf), spacing)
        for rate in SURVEYED_RATES if has_map else ():
            thresholds.append(Threshold(spacing, rate, sum(window.rate <= rate for window in taken)))
        thresholds.append(Threshold(spacing, None, len(taken)))
    return LocusSurvey(loci, thresholds, dict(account.counts), account.warnings)
