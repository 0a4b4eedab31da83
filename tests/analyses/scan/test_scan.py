import csv
import gzip
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import coalkit
from coalkit.analyses.scan.outliers import find_outliers, local_scores
from coalkit.cli.main import main
from harness.genotype_files import write_plink1
from harness.introgression import REGION, Design

ADMIXED = Path(__file__).parents[1] / "fstats" / "reference"
HEADER = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ta\tb\n"


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A tree sequence, and its VCF and panel."""
    design = Design(people=3, chromosomes=1, bases=250_000)
    return design.chromosome(1), *design.genomes(0)[0].write(tmp_path_factory.mktemp("small"))


@pytest.mark.parametrize("size", [{"window": 20_000}, {"window_snps": 100}])
def test_diversity_dxy_and_fst_equal_those_of_tskit(small, size):
    trees, vcf, panel = small
    result = coalkit.scan(vcf, populations=panel, skip_checks="all", **size)
    windows, sets = result.windows, np.arange(24).reshape(4, 6)
    edges = np.unique([0, *(each.start for each in windows), windows[-1].end, 250_000])
    rows, (one, other) = edges.searchsorted([each.start for each in windows]), np.triu_indices(4, 1)
    diversity = trees.diversity(sets, windows=edges)[rows]
    dxy = trees.divergence(sets, list(zip(one, other, strict=True)), windows=edges)[rows]
    assert np.array([each.diversity for each in windows]) == pytest.approx(diversity, rel=1e-10)
    assert np.array([each.dxy for each in windows]) == pytest.approx(dxy, rel=1e-10)
    hudson = 1 - (diversity[:, one] + diversity[:, other]) / 2 / dxy
    assert np.array([each.fst for each in windows]) == pytest.approx(hudson, abs=1e-10)
    assert result.per == "base" and "callable sites are unknown" in result.warnings[-1]
    assert "window" in size or {each.snps for each in windows[:-1]} == {100}


@pytest.mark.parametrize(("unit", "size"), [("window", 20_000), ("window_snps", 100)])
def test_a_whole_size_may_be_a_float(small, unit, size):
    _, vcf, panel = small
    found, expected = (
        coalkit.scan(vcf, populations=panel, skip_checks="all", **{unit: each})
        for each in (float(size), size)
    )
    assert repr(found) == repr(expected)


def test_fd_and_fdm_equal_those_of_dsuite(tmp_path):
    """The table is from Dsuite 0.5 r58: `Dinvestigate -w 50,50` for C, X and B, with the SNPs of
    admixed.vcf.gz numbered along one contig. Here each of its windows becomes a contig."""
    table = Path(__file__).with_name("reference") / "dinvestigate.tsv"
    rows = list(csv.DictReader(table.read_text().splitlines(), delimiter="\t"))
    ends = np.array([int(row["windowEnd"]) for row in rows])
    lines = gzip.decompress((ADMIXED / "admixed.vcf.gz").read_bytes()).decode().splitlines(keepends=True)
    header = [line for line in lines if line.startswith("#") and not line.startswith("##contig")]
    records = (line.split("\t", 2)[2] for line in lines if not line.startswith("#"))
    body = [f"c{ends.searchsorted(place)}\t{place}\t{rest}" for place, rest in enumerate(records, 1)]
    (tmp_path / "calls.vcf").write_text("".join(header + body))
    result = coalkit.scan(
        tmp_path / "calls.vcf",
        populations=ADMIXED / "admixed.sets",
        test="C,X,B,Outgroup",
        window=10**4,
        skip_checks="all",
    )
    # Dsuite skips its first window, so the start of its second is unknown.
    for window, row in zip(result.windows[1:-1], rows[1:], strict=True):
        assert (window.fd, window.fdm) == pytest.approx((float(row["f_d"]), float(row["f_dM"])), abs=1e-6)


def write_sites(folder, rows):
    lines = (f"c\t{place}\t.\tA\t{alt}\t.\t.\t.\tGT\t{a}\t{b}\n" for place, alt, a, b in rows)
    (folder / "calls.vcf").write_text(HEADER + "".join(lines))
    return folder / "calls.vcf"


def test_the_callable_sites_divide_whether_they_are_records_or_a_file(tmp_path):
    snps = [(3, "G", "0/1", "0/0"), (5, "G", "1/1", "0/0"), (8, "G", "./.", "0/1"), (33, "G", "0/1", "1/1")]
    invariant = [(place, ".", "0/0", "0/0") for place in (1, 2, *range(11, 21), 34, 35, 36)]
    (tmp_path / "sites.bed").write_text("c\t0\t3\nc\t4\t5\nc\t7\t8\nc\t10\t20\nc\t32\t36\n")
    (tmp_path / "mask.bed").write_text("c\t34\t40\n")
    for rows, given in ((snps + invariant, None), (snps, tmp_path / "sites.bed")):
        options = coalkit.InputOptions(callable=given, mask=tmp_path / "mask.bed")
        result = coalkit.scan(
            write_sites(tmp_path, sorted(rows)), options=options, window=10, skip_checks="all"
        )
        assert result.per == "callable site"
        assert [(each.start, each.snps, each.sites) for each in result.windows] == [
            (0, 3, 5),
            (10, 0, 10),
            (30, 1, 2),
        ]
        # The first sample is called at two of the first window's three SNPs.
        expected = [(1 / 2 * 3 / 5, 1 / 5, 1.5 / 2 * 3 / 5), (0, 0, 0), (1 / 2, 0, 1 / 4)]
        assert np.array([each.diversity + each.dxy for each in result.windows]) == pytest.approx(
            np.array(expected)
        )


def test_the_order_of_the_snps_and_the_threads_change_nothing(tmp_path):
    snps = Design(people=2, chromosomes=2, bases=200_000).genomes(0)[0]
    order = np.append(0, 1 + np.random.default_rng(1).permutation(len(snps.contig) - 1))
    tables = []
    for own, threads in ((snps, 1), (snps.where(order), 2)):
        result = coalkit.scan(
            write_plink1(own, tmp_path / "calls"), window_snps=200, skip_checks="all", threads=threads
        )
        tables.append(np.array([(each.start, each.end, each.snps, *each.dxy) for each in result.windows]))
    assert tables[0] == pytest.approx(tables[1])


@pytest.mark.parametrize("seed", range(5))
def test_local_scores_equal_a_plain_running_sum(seed):
    rng = np.random.default_rng(seed)
    scores, contig = rng.normal(size=200), np.sort(rng.integers(12, size=200))
    expected, total = [], 0
    for cell, score in enumerate(scores):
        total = max(score + (total if contig[cell] == contig[cell - 1] else 0), 0)
        expected.append(total)
    assert local_scores(scores, contig) == pytest.approx(expected, abs=1e-9)


def test_linked_cells_with_long_tails_seldom_make_a_region():
    rng, false = np.random.default_rng(1), 0
    for _ in range(100):
        values = rng.standard_t(3, 1000).repeat(rng.geometric(0.3, 1000))
        false += bool(find_outliers(values, np.ones(len(values)), np.arange(len(values)) // 500, 0.05))
    assert false <= 5
    assert find_outliers(np.ones(500), np.ones(500), np.zeros(500, int), 0.05) is None


@pytest.fixture(scope="module")
def genomes():
    return Design(chromosomes=5).genomes(1)


@pytest.mark.parametrize(("test", "sign"), [("P1,P2,P3,O", 1), ("P2,P1;P3,O", -1)])
def test_an_introgressed_region_is_found_on_either_side(genomes, tmp_path, test, sign):
    plain, mixed = (coalkit.scan(write_plink1(each, tmp_path / "calls"), test=test) for each in genomes)
    (region,) = mixed.regions
    assert plain.regions == () and plain.answer.startswith("No region stands out in fdM")
    assert (region.contig, region.populations, np.sign(region.value)) == ("c0", ("P2", "P3"), sign)
    assert (region.start, region.end) == pytest.approx((REGION.start, REGION.stop), abs=50_000)


def test_a_region_that_the_other_commands_set_aside_is_reported(genomes, tmp_path):
    snps = genomes[0]
    alleles, inside = snps.alleles.copy(), (snps.contig == 2) & (snps.position < 262_000)
    alleles[inside, :6], alleles[inside, 6:12] = 0, 1
    path = write_plink1(replace(snps, alleles=alleles), tmp_path / "calls")
    assert any("region c2" in each for each in coalkit.fstats(path, statistics="fst").set_aside)
    result = coalkit.scan(path)
    (region,) = result.regions
    assert not result.set_aside and (region.contig, region.statistic) == ("c2", "fst")
    assert ("P1", "P2") in (region.populations, *region.also)


def test_the_table_the_bed_file_and_the_json_agree(genomes, tmp_path):
    names = ("P1", "<b>$\\x$", "=P3", "O")
    words = ["scan", str(write_plink1(replace(genomes[1], populations=names), tmp_path / "calls"))]
    words += ["--test", ",".join(names), "--window"]
    printed = CliRunner().invoke(
        main, [*words, "0.1 Mb", "-o", str(tmp_path / "out")], catch_exceptions=False
    )
    found = json.loads(CliRunner().invoke(main, [*words, "100,000", "--json"]).stdout)
    assert (
        printed.stdout == (tmp_path / "out/windows.tsv").read_text()
        and "1 region stands out" in printed.stderr
    )
    rows = list(csv.DictReader(printed.stdout.splitlines(), delimiter="\t"))
    assert [float(row["fdm"]) for row in rows] == pytest.approx([each["fdm"] for each in found["windows"]])
    assert float(rows[3]["dxy_P1_O"]) == pytest.approx(
        found["windows"][3]["dxy"][found["pairs"].index(["P1", "O"])]
    )
    (region,) = found["regions"]
    assert (tmp_path / "out/regions.bed").read_text().split()[:3] == [
        "c0",
        str(region["start"]),
        str(region["end"]),
    ]
    assert "<b>" not in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--window 0", "whole number"),
        ("--window 1,5kb", "such as 50000"),
        ("--window 5 --window-snps 5", "either"),
        ("--test P1,P2,P3", "four populations"),
        ("--test P1,P2,P2,O", "twice"),
        ("--test P1,P2,P3,Oo", "did you mean 'O'"),
        ("--error-rate 5", "between 0 and 1"),
    ],
)
def test_bad_requests(small, words, message):
    result = CliRunner().invoke(main, ["scan", str(small[1]), "--populations", str(small[2]), *words.split()])
    assert result.exit_code == 2 and message in result.stderr


def test_snps_without_positions_are_refused(genomes, tmp_path):
    with pytest.raises(coalkit.InputError, match="positions"):
        coalkit.scan(genomes[0].where(slice(500)).write_counts(tmp_path / "counts.gz"))


def test_the_butterflies_share_the_region_near_optix(shared_data):
    folder = shared_data / "heliconius"
    result = coalkit.scan(
        folder / "chr18_0.5-1.5Mb.vcf.gz", populations=folder / "samples.panel", test="flo,txn,ama,num"
    )
    (region,) = result.regions
    assert region.populations == ("txn", "ama") and 1_000_000 < region.start < region.end < 1_250_000
