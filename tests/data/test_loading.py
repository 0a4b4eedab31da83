"""Alignments, ms output, tree sequences and gene trees, through the one way in."""

import msprime
import pytest

from coalkit import InputError, InputOptions
from coalkit.data.loading import load_loci
from tests.data.files import clades, record, rows, write, write_vcf

MS = """ms 4 2 -t 1 -T -I 3 1 0 3 0.5
1 2 3

//
((1:1,2:1):1,(3:1,4:1):1);
segsites: 2
positions: 0.1 0.5
01
11
00
00

//
segsites: 0
"""


def test_alignments(tmp_path):
    one = write(
        tmp_path / "one.fa", ">ann_1\nAACTAG\n>ann_2\nAGCTCG\n>bo_1\nAGTNGG\n>bo_2\nAA-CAR\n>out\nAGNCAG\n"
    )
    two = write(tmp_path / "two.phy", "3 3\nbo_1 ACG\nann_1 ACT\nann_2 NNN\n")
    panel = write(tmp_path / "panel", "bo Y\nann X\n")
    loaded = load_loci([one, two], InputOptions(populations=panel, ancestral_sample="out"))
    first, second = loaded.haplotypes
    assert (loaded.populations, loaded.names, loaded.positions) == (
        ("Y", "X"),
        ["one.fa", "two.phy"],
        [None] * 2,
    )
    assert first.haplotype_names == ("bo_1", "bo_2", "ann_1", "ann_2")
    assert (rows(first), first.polarised.tolist()) == (["0110", "1.00", ".011"], [True, False, True])
    assert (rows(second), second.population.tolist()) == (["01"], [0, 1])
    assert loaded.summary["columns left out: multiallelic"] == 1


def test_every_locus_has_a_name_of_its_own(tmp_path):
    trees = write(tmp_path / "trees", "((A,B),C);((A,C),B);\n((B,C),A);\n")
    assert load_loci(trees).names == [f"{trees}:1 (locus 1)", f"{trees}:1 (locus 2)", f"{trees}:2"]
    vcf = write_vcf(tmp_path / "a.vcf", [record(place, "0|1 0|0 1|1") for place in (1, 11)])
    bed = write(tmp_path / "a.bed", "1 0 5 LCT\n1 10 15 LCT\n")
    assert load_loci(vcf, InputOptions(loci=bed)).names == ["LCT (locus 1)", "LCT (locus 2)"]
    paths = [tmp_path / gene / "aligned.fa" for gene in ("ADH", "LCT")]
    for path in paths:
        path.parent.mkdir()
        write(path, ">a\nAC\n>b\nAT\n")
    assert load_loci(paths).names == list(map(str, paths))


def test_an_empty_list_of_populations_is_refused(tmp_path):
    with pytest.raises(InputError, match="--only names no population"):
        load_loci(write(tmp_path / "trees", "((A,B),C);"), InputOptions(only=[]))


def test_unphased_alignment_is_refused(tmp_path):
    with pytest.raises(InputError, match="unphased diploids"):
        load_loci(write(tmp_path / "a.fa", ">a\nARY\n>b\nAAC\n"))


def test_ms(tmp_path):
    path = write(tmp_path / "a.ms", MS)
    loaded = load_loci(path)
    assert loaded.populations == ("pop1", "pop3")
    assert [rows(locus) for locus in loaded.haplotypes] == [["0100", "1100"], []]
    assert loaded.haplotypes[0].polarised.all() and loaded.haplotypes[1].population.tolist() == [0, 1, 1, 1]
    panel = write(tmp_path / "panel", "4 X\n2 X\n1 Y\n3 Y\n")
    locus = load_loci(path, InputOptions(populations=panel, ancestral="unknown")).haplotypes[0]
    assert rows(locus) == ["0100", "0110"] and not locus.polarised.any()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MS[: MS.rindex("//")], "asks for 2 replicates, but 1"),
        (MS.replace("11\n", ""), "line 4: this replicate has 3 haplotypes"),
        (MS.replace("11\n", "1\n"), "line 9: expected a haplotype of 2"),
        (MS.replace("segsites: 0\n", ""), "run ms with -t"),
        (MS.replace(" -I 3 1 0 3 0.5", ""), "add --populations"),
        (MS.replace("1 0 3", "1 0 2"), "add up to 3"),
    ],
)
def test_bad_ms(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load_loci(write(tmp_path / "a.ms", text))


@pytest.fixture
def sequence():
    demography = msprime.Demography.island_model([1, 1], 1)
    demography.populations[0].name = "East"
    return msprime.sim_ancestry(
        [msprime.SampleSet(2, 0), msprime.SampleSet(1, 1)],
        demography=demography,
        sequence_length=10_000,
        recombination_rate=1e-3,
        record_full_arg=True,
        random_seed=1,
    )


def test_tree_sequence_gives_its_local_trees(tmp_path, sequence):
    sequence.delete_intervals([(0, 2000)], simplify=False).dump(tmp_path / "chr2.trees")
    loaded = load_loci(tmp_path / "chr2.trees", InputOptions(spacing=1000))
    assert loaded.populations == ("East", "pop_1")
    assert loaded.summary["positions left out: no data, or several roots"] == 2
    assert (
        len(loaded.gene_trees)
        + loaded.summary.get("positions left out: same local tree as the one before", 0)
        == 8
    )
    for gene_tree, (contig, start, end) in zip(loaded.gene_trees, loaded.positions, strict=True):
        for position in (start, end - 1):
            local = sequence.simplify().at(position)
            expected = [tuple(sorted(leaf // 4 for leaf in local.samples(node))) for node in local.nodes()]
            assert (contig, sorted(clades(gene_tree))) == ("chr2", sorted(expected))
        assert gene_tree.may_root.sum() == 1


def test_tree_sequence_with_panel_and_bed(tmp_path, sequence):
    sequence.dump(path := tmp_path / "a.trees")
    panel, bed = (
        write(tmp_path / "panel", "tsk_2 X\ntsk_0 Y\ntsk_1 Y\n"),
        write(tmp_path / "bed", "1 10 20\n"),
    )
    loaded = load_loci(path, InputOptions(populations=panel, individuals=1, loci=bed, rooted=False))
    (tree,), ((_, start, end),) = loaded.gene_trees, loaded.positions
    assert clades(tree)[-1] == (0, 0, 1, 1) and tree.may_root.sum() == 3 and start <= 15 < end
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="cut off"):
        load_loci(path)


def test_gene_trees(tmp_path):
    loaded = load_loci(write(tmp_path / "a.tre", "[&R] ((A,B),C);\n((A,C),B);\n"))
    assert loaded.populations == ("A", "B", "C") and loaded.haplotypes is None
    assert [int(tree.may_root.sum()) for tree in loaded.gene_trees] == [1, 2]


def test_mixed_kinds_and_misplaced_options_are_refused(tmp_path):
    trees, vcf = write(tmp_path / "a.tre", "((A,B),C);"), write_vcf(tmp_path / "a.vcf", [record(1, "0 1 1")])
    with pytest.raises(InputError, match="give one kind"):
        load_loci([trees, vcf])
    with pytest.raises(InputError, match="--ancestral does not apply to gene trees"):
        load_loci(trees, InputOptions(ancestral="major"))
    with pytest.raises(InputError, match="--unrooted does not apply to VCF"):
        load_loci(vcf, InputOptions(rooted=False))
    with pytest.raises(InputError, match="add --genetic-map"):
        InputOptions(max_rate=1)
    with pytest.raises(InputError, match="only one file"):
        load_loci("-", InputOptions(populations="-"))
