"""Labels that mean no population, columns that hold none, and characters that cannot be seen."""

import csv

import pytest

from coalkit import InputError, InputOptions, read_haplotypes
from coalkit.analyses.simulate.files import format_panel, pair_haplotypes
from coalkit.counts import LeftOut
from coalkit.data.loading import load_loci
from coalkit.formats.names import match_names
from coalkit.formats.tables.populations import labelled, read_populations
from tests.data.files import record, write, write_vcf

EXPECTED = {"a": "X", "b": "X", "c": "Y", "d": "Y"}


@pytest.mark.parametrize("row", ["d U Ignore", "d U xxx", "d U NA", "d U unknown", "d U ???"])
def test_labels_that_mean_leave_out(tmp_path, row):
    options = InputOptions(populations=write(tmp_path / "x.ind", f"a U X\nb M X\nc F Y\n{row}\n"))
    trees = write(tmp_path / "trees", "((a,b),(c,d));")
    vcf = write_vcf(tmp_path / "x.vcf", [record(1, "0|1 0|0 1|1 0|1")], "a b c d")
    for loaded in (load_loci(trees, options), read_haplotypes(vcf, options)):
        assert loaded.populations == ("X", "Y") and loaded.summary[LeftOut.UNLABELLED_SAMPLES] == 1
        assert "left out: 'd'" in loaded.warnings[0]


def test_na_among_two_letter_codes_is_a_population():
    assert labelled({"a": "NA", "b": "EU"}) == {"a": "NA", "b": "EU"}


@pytest.mark.parametrize(
    "text",
    [
        "X a 0 0 0 -9\nX b 0 0 0 -9\nY c 0 0 0 -9\nY d 0 0 0 -9\n",
        "X\ta\t0\t0\t1\t2\nX\tb\t0\t0\t2\t1\nY\tc\t0\t0\t1\t1\nY\td\t0\t0\t2\tNA\n",
        "1 a 0 0 1 X\n2 b 0 0 2 X\n3 c 0 0 1 Y\n4 d 0 0 2 Y\n",
        "#FID IID SEX\nX a 1\nX b 2\nY c 1\nY d 2\n",
        "##title\n#IID SEX SuperPop Population\na 1 Z X\nb 2 Z X\nc 1 Z Y\nd 2 Z Y\n",
        "#IID SEX PHENO1\na 1 X\nb 2 X\nc 1 Y\nd 2 Y\n",
        "FID IID PAT MAT SEX\nX a 0 0 1\nX b 0 0 2\nY c 0 0 1\nY d 0 0 2\n",
        "sample sex site\na 1 X\nb 2 X\nc 1 Y\nd 2 Y\n",
        "a\tX\nb\tX\u200b\n\ufeffc\t\u200eY\u00a0\nd\u2060\tY\u00ad\n",
    ],
)
def test_the_population_is_found_beside_sex_and_pedigree(tmp_path, text):
    assert read_populations(write(tmp_path / "panel", text), EXPECTED) == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        "a a 0 0 1 -9\nb b 0 0 2 -9\nc c 0 0 1 -9\nd d 0 0 2 -9\n",
        "0 a 0 0 1 1\n0 b 0 0 2 2\n0 c 0 0 1 1\n0 d 0 0 2 2\n",
        "f1 a 0 0 1 1\nf1 b a 0 2 2\nf2 c 0 0 1 1\nf2 d c 0 2 2\n",
        "#IID SEX\na 1\nb 2\nc 1\nd 2\n",
        "sample,sex\na,M\nb,F\nc,M\nd,F\n",
    ],
)
def test_sexes_and_families_are_not_populations(tmp_path, text):
    with pytest.raises(InputError, match="populations"):
        read_populations(write(tmp_path / "panel", text), EXPECTED)


def test_a_fam_file_serves_for_the_vcf_that_plink_wrote(tmp_path):
    panel = write(tmp_path / "x.fam", "X a 0 0 0 -9\nY c 0 0 0 -9\n")
    assert read_populations(panel, ["X_a", "Y_c"]) == {"X_a": "X", "Y_c": "Y"}


def test_names_match_as_they_are_seen():
    assert match_names(["a\u200b", "b\u00a0c"], ["a", "b c"]) == {"a\u200b": "a", "b\u00a0c": "b c"}


def test_a_simulated_panel_holds_no_formula_and_reads_back(tmp_path):
    names = ["=SUM(1,2)", "@b", "-a", "-1", "it's"]
    text = format_panel(pair_haplotypes(names, 2))
    cells = [row[1] for row in csv.reader(text.splitlines()[1:], delimiter="\t")]
    assert cells == ["'=SUM(1,2)", "'@b", "'-a", "-1", "it's"]
    assert list(read_populations(write(tmp_path / "panel", text)).values()) == names
