"""Reads phased haplotypes, of any supported kind, as loci."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass

from coalkit.account import Account
from coalkit.counts import Count, LeftOut
from coalkit.data.haplotypes.locus import Locus, polarise_by_major_allele
from coalkit.data.haplotypes.quality import warn_of_few_loci, warn_of_poor_loci
from coalkit.data.haplotypes.sequence_loci import alignment_loci, ms_loci
from coalkit.data.haplotypes.vcf_loci import VcfSource
from coalkit.data.options import InputOptions
from coalkit.errors import InputError
from coalkit.formats.genotypes import eigenstrat, plink
from coalkit.formats.input_kind import InputKind, input_kind
from coalkit.formats.tables.file_sets import find_members
from coalkit.formats.text import FilePath, distinct_files, once_each

_log = logging.getLogger(__name__)

Paths = FilePath | Sequence[FilePath]


@dataclass(frozen=True, eq=False)
class HaplotypeData:
    populations: tuple[str, ...]
    loci: list[Locus]
    summary: dict[str, int]
    """Counts of what was read, left out or assumed, each under a phrase fit to show a user."""
    warnings: list[str]


def read_haplotypes(paths: Paths, options: InputOptions | None = None) -> HaplotypeData:
    """Read VCF or BCF files, alignments or ms output. Loci without variation are kept."""
    options, account = options or InputOptions(), Account()
    files, kind = inspect_inputs(paths, options)
    if kind is InputKind.VCF:
        source = VcfSource(files, options, account)
        populations, loci = source.samples.populations, source.loci(source.choose().windows)
    elif kind is InputKind.ALIGNMENT:
        populations, loci = alignment_loci(files, options, account)
    elif kind is InputKind.MS:
        populations, loci = ms_loci(files, options, account)
    else:
        raise InputError(
            f"the file holds {kind.value}; haplotypes need a VCF, alignments or ms output", files[0]
        )
    return review(populations, loci, options, account)


def review(
    populations: tuple[str, ...], loci: list[Locus], options: InputOptions, account: Account
) -> HaplotypeData:
    """The steps that follow reading, whatever the format."""
    usable = [locus for locus in loci if len(locus.population) >= 2]
    account.count(LeftOut.LONE_HAPLOTYPE_LOCI, len(loci) - len(usable))
    if options.ancestral == "major":
        usable = [polarise_by_major_allele(locus) for locus in usable]
    _check(populations, usable, account)
    return HaplotypeData(populations, usable, dict(account.counts), account.warnings)


def inspect_inputs(paths: Paths, options: InputOptions) -> tuple[list[FilePath], InputKind]:
    """The files and their one kind, which the options must suit."""
    files = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not files:
        raise InputError("no input file was given")
    files = once_each(files)
    given = [*files, options.populations, options.loci, options.genetic_map]
    if sum(str(path) == "-" for path in given) > 1:
        raise InputError("standard input can stand for only one file; give the others by name")
    kind = input_kind(files[0])
    for path in files[1:]:
        if (other := input_kind(path)) is not kind:
            raise InputError(
                f"the file holds {other.value}, but {files[0]} holds {kind.value}; give one kind of input",
                path,
            )
    options.check_applies_to(kind)
    if kind in (InputKind.PLINK, InputKind.EIGENSTRAT):
        layouts = plink.SUFFIXES if kind is InputKind.PLINK else eigenstrat.SUFFIXES
        files = distinct_files([find_members(path, layouts, kind.value.split()[0])[0] for path in files])
    return files, kind


def _check(populations: tuple[str, ...], loci: list[Locus], account: Account) -> None:
    num_sites = sum(len(locus.alleles) for locus in loci)
    if not num_sites:
        reasons = "; ".join(f"{reason} ({count:,})" for reason, count in account.counts.items())
        raise InputError(f"no locus has a biallelic SNP among the chosen samples. What was read: {reasons}")
    present = set().union(*(locus.population.tolist() for locus in loci))
    if absent := [name for number, name in enumerate(populations) if number not in present]:
        account.warn(f"No locus has calls for {', '.join(map(repr, absent))}.")
    account.count(Count.LOCI_USED, len(loci))
    account.count(Count.INVARIANT_LOCI, sum(not len(locus.alleles) for locus in loci))
    account.count(Count.SITES_USED, num_sites)
    polarised = sum(int(locus.polarised.sum()) for locus in loci)
    account.counts[Count.POLARISED_SITES] = polarised
    _log.info(
        f"Loci: {len(loci):,}. Populations: {len(populations):,}. "
        f"Haplotypes: {max(len(locus.population) for locus in loci):,}. "
        f"SNPs: {num_sites:,}, of which {polarised:,} have an ancestral allele."
    )
    warn_of_few_loci(len(loci), account)
    warn_of_poor_loci(loci, account)
