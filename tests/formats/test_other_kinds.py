import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import pytest

from coalkit import InputError
from coalkit.formats.input_kind import input_kind
from coalkit.formats.tables.populations import read_populations


def zipped(name):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), "x")
    return content.getvalue()


def tarred():
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("a.vcf"))
    return content.getvalue()


CASES = [
    ("a.tsz", zipped(".zgroup"), "tsunzip"),
    ("a.xlsx", zipped("[Content_Types].xml"), "spreadsheet.*CSV UTF-8"),
    ("a.zip", zipped("a.vcf"), "ZIP archive.*unzip"),
    ("a.bz2", bz2.compress(b"(A,B);"), "bunzip2"),
    ("a.xz", lzma.compress(b"(A,B);"), "unxz"),
    ("a.tgz", gzip.compress(tarred()), "tar -xf"),
    ("a.gz.gz", gzip.compress(gzip.compress(b"(A,B);")), "gzip twice"),
    ("a.bam", gzip.compress(b"BAM\x01\x00\x00"), "BAM.*bcftools call"),
    ("a.vcf.gz.tbi", gzip.compress(b"TBI\x01\x01\x00"), "an index"),
    ("a.bgen", b"\x14\0\0\0\x14\0\0\0\x02\0\0\0\x03\0\0\0bgen\x09\0\0\0", "plink2 --bgen"),
    ("a.rds", gzip.compress(b"X\n\0\0\0\x03\0"), "saved by R"),
    ("a.txt", "(A,B);".encode("utf-16"), "UTF-16"),
    ("a.vcf", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ("a.vcf", b"\n<!DOCTYPE html>\n(A,B);", "web page"),
    ("a.aln", b"CLUSTAL W (1.8)\n\n" + b"a ACGTACGT\n" * 30, "Clustal.*FASTA"),
    ("a.ped", b"X a 0 0 1 -9 A A G T\n", "plink --file STEM --make-bed"),
    ("a.tped.gz", gzip.compress(b"1 rs1 0 5 A A G T\n"), "plink --tfile"),
    ("a.str", b"a 1 1 2\na 1 2 2\n", "STRUCTURE"),
    ("a.bed", b"chr1\t0\t100\n", "--loci"),
]


@pytest.mark.parametrize(("name", "content", "message"), CASES, ids=[case[2] for case in CASES])
def test_a_known_kind_is_named_with_its_remedy(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        input_kind(tmp_path / name)


@pytest.mark.parametrize(
    ("content", "message"),
    [(zipped("xl/workbook.xml"), "spreadsheet"), (b"\x6c\x1b\x01\xff", "PLINK")],
    ids=["xlsx", "bed"],
)
def test_so_is_one_that_is_given_for_a_table(tmp_path, content, message):
    (tmp_path / "panel").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_populations(tmp_path / "panel")


def test_contents_count_for_more_than_a_name(tmp_path):
    (tmp_path / "a.gen").write_text("((A,B),C);")
    assert input_kind(tmp_path / "a.gen").holds_trees
