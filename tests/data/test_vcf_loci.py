"""Which stretches of a VCF become loci."""

import itertools

import msprime
import numpy as np
import pytest

from coalkit import InputError, InputOptions, build_gene_trees, choose_loci, read_haplotypes
from coalkit.data.haplotypes.windows import Window, spaced
from tests.data.files import record, write, write_vcf


def dense(start, end, step=100, contig="1"):
    return [record(position + 1, "0|1 0|1 0|0", contig=contig) for position in range(start, end, step)]


def spans(paths, **options):
    return [
        (each.contig, each.start, each.end) for each in read_haplotypes(paths, InputOptions(**options)).loci
    ]


def test_bed_is_half_open_and_counts_from_zero(tmp_path):
    vcf = write_vcf(tmp_path / "a.vcf", dense(0, 30, 1, "chr1"))
    bed = write(tmp_path / "a.bed", "1 20 22 late\n1 10 20\n1 19 25 overlapping\n")
    data = read_haplotypes(vcf, InputOptions(loci=bed))
    assert [(locus.name, locus.site_positions.tolist()) for locus in data.loci] == [
        ("late", [20, 21]),
        ("chr1:11-20", list(range(10, 20))),
    ]
    assert data.summary["loci left out: overlap an earlier one"] == 1


@pytest.mark.parametrize(("step", "expected"), [(10, 1), (500, 2)])
def test_empty_bed_locus_is_a_gap_unless_variants_are_rare(tmp_path, step, expected):
    vcf = write_vcf(tmp_path / "a.vcf", dense(0, 1000, step))
    bed = write(tmp_path / "a.bed", "1 0 1000\n1 5000 6000\n2 0 1000\n")
    assert spans(vcf, loci=bed) == [("1", 0, 1000), ("1", 5000, 6000)][:expected]


def test_locus_may_span_files_whose_samples_differ_in_order(tmp_path):
    late = write_vcf(tmp_path / "b.vcf", [record(50_000, "1|1 0|0 0|1")], "c b a")
    early = write_vcf(tmp_path / "a.vcf", [record(5, "0|1 0|0 1|1")])
    bed = write(tmp_path / "a.bed", "1 0 60000\n")
    (locus,) = read_haplotypes([late, early], InputOptions(loci=bed)).loci
    assert locus.alleles.tolist() == [[1, 1, 0, 0, 0, 1]] * 2
    with pytest.raises(InputError, match="overlap those of"):
        read_haplotypes([early, write(tmp_path / "copy.vcf", early.read_text())])
    with pytest.raises(InputError, match="lacks 'd'"):
        read_haplotypes([early, write_vcf(tmp_path / "c.vcf", [], "a b c d")])


def test_windows_avoid_gaps(tmp_path):
    covered = [(0, 45_000), (52_000, 71_000), (900_000, 950_000)]
    vcf = write_vcf(tmp_path / "a.vcf", [row for span in covered for row in dense(*span, step=50)])
    found = spans(vcf, spacing=0)
    assert all(any(low <= start and end <= high for low, high in covered) for _, start, end in found)
    assert sum(end - start for _, start, end in found) > 105_000
    assert min(end - start for _, start, end in found) >= 5_000 - 50


def test_long_vcf_is_thinned_evenly(tmp_path):
    vcf = write_vcf(tmp_path / "a.vcf", dense(0, 100_000_000, 5_000))
    data = read_haplotypes(vcf, InputOptions(max_loci=50))
    assert data.summary["windows considered"] <= 2_000
    assert np.histogram([locus.start for locus in data.loci], bins=5, range=(0, 1e8))[0].tolist() == [10] * 5


def test_map_picks_the_coldest_and_thresholds_count_them(tmp_path):
    vcf = write_vcf(tmp_path / "a.vcf", dense(0, 100_100))
    rates = [5, 5, 0, 5, 5, 5, 0.05, 0.5, 5, 50]
    distances = np.cumsum([0, *rates]) / 100
    text = "pos chr cM\n" + "".join(f"{step * 10_000 + 1} chr1 {cm}\n" for step, cm in enumerate(distances))
    genetic_map = write(tmp_path / "map", text)
    assert spans(vcf, genetic_map=genetic_map, max_rate=1) == [("1", 20_000, 30_000), ("1", 60_000, 70_000)]
    assert ("1", 90_000, 100_000) not in spans(vcf, genetic_map=genetic_map, spacing=0)
    survey = choose_loci(vcf, options=InputOptions(genetic_map=genetic_map))
    assert [each.num_loci for each in survey.thresholds if each.spacing == 0] == [1, 1, 2, 3, 10]
    paper = spans(vcf, genetic_map=genetic_map, locus_rule="paper", locus_length=15_000, max_rate=0.5)
    assert paper == [("1", 60_000, 80_001)]
    with pytest.raises(InputError, match="no stretch of 50,000"):
        spans(vcf, genetic_map=genetic_map, locus_rule="paper")
    with pytest.raises(InputError, match="reaches none"):
        spans(vcf, genetic_map=write(tmp_path / "map", text.replace("chr1", "2")))


def test_spacing_agrees_with_a_plain_search():
    random = np.random.default_rng(1)
    for spacing in (0, 3, 10, 50):
        windows = [
            Window(contig, start, start + int(random.integers(1, 11)), float(random.integers(4)), None)
            for contig in "ab"
            for start in range(0, 300, 10)
        ]
        taken = []
        for new in sorted(windows, key=lambda window: window.rate):
            near = (
                max(new.start - old.end, old.start - new.end) for old in taken if old.contig == new.contig
            )
            if all(distance >= spacing for distance in near):
                taken.append(new)
        assert spaced(windows, spacing) == sorted(taken)


@pytest.mark.parametrize(("recombination", "shortened"), [(0, False), (3e-3, True)])
def test_windows_shorten_with_recombination(tmp_path, recombination, shortened):
    ancestry = msprime.sim_ancestry(
        8, population_size=0.25, sequence_length=100_000, recombination_rate=recombination, random_seed=1
    )
    vcf = write(tmp_path / "a.vcf", msprime.sim_mutations(ancestry, rate=0.01, random_seed=1).as_vcf())
    data = read_haplotypes(vcf)
    assert (data.summary["locus length in bases, at most"] < 10_000) == shortened
    assert not any("recombination" in warning for warning in data.warnings)
    forced = read_haplotypes(vcf, InputOptions(locus_length=10_000))
    assert any("Too much recombination" in warning for warning in forced.warnings) == shortened


def test_scarce_data_are_flagged(tmp_path):
    warnings = read_haplotypes(write_vcf(tmp_path / "a.vcf", dense(0, 2, 1))).warnings
    assert "only 1 locus" in warnings[0] and "Too few mutations" in warnings[1]


@pytest.mark.parametrize(
    ("name", "genetic_map"),
    [
        ("1000g/regions.10pop.b38.vcf.gz", "1000g/genetic_map.b38.gmap.gz"),
        ("1000g/chr2_108-111Mb.3pop.b37.vcf.gz", None),
        ("heliconius/chr18_0.5-1.5Mb.vcf.gz", None),
    ],
)
def test_public_data_give_enough_separate_loci(shared_data, name, genetic_map):
    vcf = shared_data / name
    options = InputOptions(
        populations=vcf.parent / "samples.panel", genetic_map=genetic_map and shared_data / genetic_map
    )
    data = read_haplotypes(vcf, options)
    assert len(data.loci) >= 100 and not data.warnings
    for one, other in itertools.pairwise(data.loci):
        assert one.contig != other.contig or other.start - one.end >= one.end - one.start


def test_human_loci_lose_the_known_share_of_sites(shared_data):
    folder = shared_data / "1000g"
    options = InputOptions(
        populations=folder / "samples.panel",
        only=["YRI", "CEU", "CHB", "JPT"],
        individuals=3,
        loci=folder / "loci38.b37.bed",
        ancestral="major",
    )
    loci = build_gene_trees(folder / "regions.26pop.b37.vcf.gz", options=options).loci
    # The reference leaves out the few SNPs that share a record with another allele.
    assert sum(locus.informative_sites for locus in loci) == pytest.approx(918, abs=10)
    assert sum(locus.conflicting_sites for locus in loci) == pytest.approx(80, abs=2)
