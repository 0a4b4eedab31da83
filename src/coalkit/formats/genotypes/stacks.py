"""Stacks' VCF of haplotypes, in which a RAD locus is one record and its alleles are strings of SNPs."""

import itertools
import re

_COLUMNS = re.compile(rb"[\t;]snp_columns=(\d{1,9}(?:,\d{1,9})*)")


def is_stacks_locus(line: bytes) -> bool:
    return _COLUMNS.search(line) is not None


def stacks_snps(lines: list[bytes]) -> list[bytes]:
    """A record for each SNP, sorted, since the two loci of a cut site run away from each other."""
    by_contig = itertools.groupby(lines, key=lambda line: line.partition(b"\t")[0])
    return [
        snp
        for _, loci in by_contig
        for _, snp in sorted((snp for line in loci for snp in _snps(line)), key=lambda snp: snp[0])
    ]


def _snps(line: bytes) -> list[tuple[int, bytes]]:
    """Each with its position. A record that is not as Stacks writes them is left for htslib to judge."""
    fields, found = line.split(b"\t"), _COLUMNS.search(line)
    if len(fields) < 10 or not fields[1].isdigit() or len(fields[1]) > 15:
        return [(0, line)]
    haplotypes, columns = [fields[3], *fields[4].split(b",")], found[1].split(b",") if found else []
    if {len(each) for each in haplotypes} != {len(columns)}:
        return [(int(fields[1]), line)]
    calls = [field.partition(b":")[0].replace(b"|", b"/").split(b"/") for field in fields[9:]]
    # Phase holds within a locus, and not between the loci of a chromosome.
    phase_set, snps = b":%d" % (int(fields[1]) % 2**30), []
    for site, position in enumerate(_positions(int(fields[1]), fields[2], list(map(int, columns)))):
        bases = [haplotype[site : site + 1] for haplotype in haplotypes]
        alleles = [base for base in dict.fromkeys(bases) if base != b"N"] or [b"N"]
        code = {
            b"%d" % number: b"%d" % alleles.index(base) for number, base in enumerate(bases) if base != b"N"
        }
        genotypes = (b"|".join(code.get(each, b".") for each in call) + phase_set for call in calls)
        start = [fields[0], b"%d" % position, b".", alleles[0], b",".join(alleles[1:]) or b"."]
        snps.append((position, b"\t".join([*start, *fields[5:7], b".", b"GT:PS", *genotypes])))
    return snps


def _positions(start: int, name: bytes, columns: list[int]) -> list[int]:
    """Columns count from 1 at the cut site, but alleles are spelled along the reference's forward strand."""
    if name.endswith(b":-"):
        return sorted(max(start + 1 - column, 0) for column in columns)
    # A locus that was assembled without a reference is its own contig, and has the position 0.
    return [max(start - 1, 0) + column for column in columns]
