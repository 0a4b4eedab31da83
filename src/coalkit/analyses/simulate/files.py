"""Writes simulated loci as a VCF, with its panel and BED."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from coalkit.data.haplotypes.locus import Locus
from coalkit.formats.tables.bed import Interval, format_bed
from coalkit.formats.tables.table import format_table

_BASES = "ACGT"


class Individual(NamedTuple):
    name: str
    population: str
    ploidy: int


def pair_haplotypes(populations: Sequence[str], haplotypes: int) -> list[Individual]:
    """Diploids in the order of the loci's columns. An odd haplotype is a haploid individual."""
    ploidies = [2] * (haplotypes // 2) + [1] * (haplotypes % 2)
    # Spaces, quotes and the like in a population's name would not survive other programs' VCF readers.
    stems = [re.sub(r"\W", "_", name, flags=re.ASCII) for name in populations]
    if len({stem.casefold() for stem in stems}) < len(stems):
        stems = [f"pop{number}" for number in range(1, len(stems) + 1)]
    return [
        Individual(f"{stem}_{number}", population, ploidy)
        for stem, population in zip(stems, populations, strict=True)
        for number, ploidy in enumerate(ploidies, 1)
    ]


def format_panel(individuals: Sequence[Individual]) -> str:
    return format_table(("sample", "population"), (individual[:2] for individual in individuals))


def format_locus_bed(loci: Sequence[Locus]) -> str:
    return format_bed(Interval(locus.name, 0, locus.end or 0, locus.name) for locus in loci)


def vcf_pieces(
    loci: Sequence[Locus],
    individuals: Sequence[Individual],
    seed: int,
    *,
    unphased: bool = False,
    missing: float = 0,
) -> Iterator[str]:
    """The header, then each locus as a contig, without final newlines.

    A coin decides which allele is REF, and INFO/AA is the ancestral one.
    A locus without variation gets one invariant record, to show that it was read.
    Each call is lost with the chance `missing`.
    """
    columns = "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT".split()  # noqa: SIM905
    yield "\n".join(
        [
            "##fileformat=VCFv4.2",
            "##source=coalkit simulate",
            *(f"##contig=<ID={locus.name},length={locus.end}>" for locus in loci),
            '##INFO=<ID=AA,Number=1,Type=String,Description="Ancestral allele">',
            '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
            "\t".join([*columns, *(individual.name for individual in individuals)]),
        ]
    )
    template = "\t".join(
        ("/" if unphased else "|").join("0" * individual.ploidy) for individual in individuals
    )
    owner = np.repeat(np.arange(len(individuals)), [individual.ploidy for individual in individuals])
    first = np.flatnonzero(owner[1:] == owner[:-1])
    # The second word keeps these draws apart from those of the simulation with the same seed.
    random = np.random.default_rng([seed, 1])
    for locus in loci:
        if locus.site_positions is None or not len(locus.alleles):
            yield f"{locus.name}\t1\t.\tA\t.\t.\tPASS\tAA=A\tGT\t{template}"
            continue
        num_sites = len(locus.alleles)
        is_reference_derived = random.integers(2, size=num_sites, dtype=np.int8)
        reference = random.integers(4, size=num_sites)
        alternative = (reference + random.integers(1, 4, size=num_sites)) % 4
        ancestral = np.where(is_reference_derived, alternative, reference)
        calls = np.tile(np.frombuffer(template.encode(), dtype=np.int8), (num_sites, 1))
        alleles = locus.alleles ^ is_reference_derived[:, None]
        if unphased:
            alleles[:, first], alleles[:, first + 1] = np.sort(
                [alleles[:, first], alleles[:, first + 1]], axis=0
            )
        calls[:, ::2] += alleles
        if missing:
            calls[:, ::2][(random.random((num_sites, len(individuals))) < missing)[:, owner]] = ord(".")
        yield "\n".join(
            f"{locus.name}\t{position + 1}\t.\t{_BASES[ref]}\t{_BASES[alt]}\t.\tPASS\t"
            f"AA={_BASES[old]}\tGT\t{row.tobytes().decode()}"
            for position, ref, alt, old, row in zip(
                locus.site_positions, reference, alternative, ancestral, calls, strict=True
            )
        )
