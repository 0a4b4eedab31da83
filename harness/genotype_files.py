"""Writes simulated genotypes in the formats of other programs, as their manuals lay them out."""

import numpy as np

MISSING = 3


def _dosage(snps):
    """By SNP and sample: the copies of the second allele."""
    return np.where((snps.alleles < 0).any(axis=2), MISSING, snps.alleles.sum(axis=2)).astype(np.uint8)


def _two_bits(codes, shifts, least=0):
    """Four calls to a byte, in rows of at least `least` bytes."""
    width = max(-(-codes.shape[1] // 4), least)
    padded = np.pad(codes, ((0, 0), (0, 4 * width - codes.shape[1]))).reshape(len(codes), width, 4)
    return (padded << np.array(shifts, dtype=np.uint8)).sum(axis=2, dtype=np.uint8).tobytes()


def _write_rows(path, rows):
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))


def _places(snps):
    return [(f"c{contig}", position + 1) for contig, position in zip(snps.contig, snps.position, strict=True)]


def _members(snps):
    return [(snps.populations[each], name) for each, name in zip(snps.population, snps.samples, strict=True)]


def write_plink1(snps, stem):
    """The family ID is the population."""
    _write_rows(stem.with_suffix(".fam"), ((*each, 0, 0, 0, -9) for each in _members(snps)))
    _write_rows(stem.with_suffix(".bim"), ((contig, ".", 0, at, "G", "A") for contig, at in _places(snps)))
    # 00 is homozygous for the first allele of the .bim, 01 missing, 10 heterozygous and 11 the other.
    codes = np.array([3, 2, 0, 1], dtype=np.uint8)[_dosage(snps)]
    stem.with_suffix(".bed").write_bytes(b"\x6c\x1b\x01" + _two_bits(codes, [0, 2, 4, 6]))
    return stem.with_suffix(".bed")


def write_plink2(snps, stem):
    import pgenlib

    _write_rows(stem.with_suffix(".psam"), [("#IID", "Population"), *(each[::-1] for each in _members(snps))])
    header = ("#CHROM", "POS", "ID", "REF", "ALT")
    _write_rows(stem.with_suffix(".pvar"), [header, *((*place, ".", "A", "G") for place in _places(snps))])
    dosage = np.array([0, 1, 2, -9], dtype=np.int8)[_dosage(snps)]
    path = stem.with_suffix(".pgen")
    with pgenlib.PgenWriter(
        bytes(path), dosage.shape[1], variant_ct=len(dosage), nonref_flags=False
    ) as writer:
        writer.append_biallelic_batch(dosage)
    return path


def write_eigenstrat(snps, stem, layout="plain"):
    """`layout` may also be "packed" or "transposed". Their headers get no hashes of the names."""
    _write_rows(stem.with_suffix(".ind"), ((name, "U", population) for population, name in _members(snps)))
    rows = ((f"s{number}", contig, 0.0, at, "A", "G") for number, (contig, at) in enumerate(_places(snps)))
    _write_rows(stem.with_suffix(".snp"), rows)
    reference = np.array([2, 1, 0, MISSING], dtype=np.uint8)[_dosage(snps)]
    header = b"GENO %7d %7d 0 0" % reference.shape[::-1]
    if layout == "plain":
        content = b"".join(row.tobytes() + b"\n" for row in np.frombuffer(b"0129", np.uint8)[reference])
    elif layout == "packed":
        records = _two_bits(reference, [6, 4, 2, 0], least=48)
        content = header.ljust(len(records) // len(reference), b"\0") + records
    else:
        content = (b"T" + header).ljust(48, b"\0") + _two_bits(reference.T, [6, 4, 2, 0])
    stem.with_suffix(".geno").write_bytes(content)
    return stem.with_suffix(".geno")


def write_bcf(vcf):
    import cyvcf2

    reader, path = cyvcf2.VCF(str(vcf)), vcf.with_suffix(".bcf")
    writer = cyvcf2.Writer(str(path), reader, mode="wb")
    for record in reader:
        writer.write_record(record)
    writer.close()
    return path
