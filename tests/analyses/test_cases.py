"""The cases of flawed calls in ../shared/cases, most of which must give what their control gives."""

import pytest

import coalkit
from coalkit.models.branch import SURE_SUPPORT, WEAK_SUPPORT
from harness.simulated import clade_lengths, splits

TRUTH = coalkit.parse_newick("(O,(((A,B),C),((D,E),(F,G))));")


@pytest.fixture(scope="module")
def run(shared_cases):
    def run(function, case, name="in.vcf.gz", sizes=None, **settings):
        folder = shared_cases / case
        options = coalkit.InputOptions(populations=folder / "in.panel", pool_sizes=sizes and folder / sizes)
        return function(folder / name, options=options, threads=1, **settings)

    return run


@pytest.fixture(scope="module")
def sound(run):
    return run(coalkit.infer, "sound", outgroup="O", seed=1)


def test_sound_calls_are_left_alone(sound):
    assert splits(sound.tree) == splits(TRUTH)
    assert (sound.admixture, sound.set_aside, sound.warnings) == ((), (), ())


@pytest.mark.parametrize(
    ("case", "files", "set_aside"),
    [
        ("low-depth", (), ()),
        ("depth-zero-as-ref", (), ()),
        ("damage", (), ("transitions",)),
        ("collapsed-paralogues", (), ("collapsed paralogues",)),
        ("one-hybrid-sample", (), ("the sample A_0",)),
        ("inversion", (), ("the region chr1",)),
        ("pools", ("in.vcf.gz", "sizes.tsv"), ()),
        ("pools", ("in.sync.gz", "sizes.tsv"), ()),
        ("genotype-likelihoods", ("in.beagle.gz",), ()),
    ],
)
def test_a_flaw_changes_neither_the_tree_nor_the_statistics(run, sound, case, files, set_aside):
    result = run(coalkit.infer, case, *files, outgroup="O", seed=1)
    assert result.admixture == ()
    assert clade_lengths(result.tree) == pytest.approx(clade_lengths(sound.tree), rel=0.25)
    assert min(each.support for each in result.branches if each.support is not None) >= SURE_SUPPORT
    statistics = run(coalkit.fstats, case, *files, tests=[("A", "F"), ("A", "B", "F", "G")])
    assert statistics.fst[0].value == pytest.approx(0.123, rel=0.05)
    assert abs(statistics.d[0].z) < 2
    for each in (result, statistics):
        assert tuple(name.partition(":")[0] for name in each.set_aside) == set_aside


def test_damage_does_not_draw_the_root(run):
    result = run(coalkit.infer, "damaged-root", seed=1)
    assert result.root == "estimated"
    assert {frozenset("ABC"), frozenset("DEFG")} <= clade_lengths(result.tree).keys()


def test_shared_false_snps_give_no_sure_edge(run):
    result = run(coalkit.infer, "shared-false-snps", outgroup="O", seed=1)
    assert all(each.support < WEAK_SUPPORT for each in result.admixture)
    assert result.set_aside == ("alleles with no homozygote",)


@pytest.mark.parametrize("name", ["in.vcf.gz", "in.sync.gz"])
@pytest.mark.parametrize("function", ["infer", "fstats"])
def test_pools_need_their_sizes(run, function, name):
    with pytest.raises(coalkit.InputError, match="--pool-sizes"):
        run(getattr(coalkit, function), "pools", name)


@pytest.mark.parametrize("name", ["dose.pgen", "control.vcf.gz"])
def test_dosages_give_the_fst_of_their_genotypes(run, name):
    (fst,) = run(coalkit.fstats, "pgen-dosages", name, tests=[("A", "B")]).fst
    assert fst.value == pytest.approx(0.036, rel=0.05)


def test_clades_that_no_snp_contradicts_are_sure(run):
    result = run(coalkit.infer, "deep-species", outgroup="O", seed=1)
    support = {"".join(sorted(each.populations)): each.support for each in result.branches}
    assert [support[clade] for clade in ("AB", "CD", "ABCD")] == [1, 1, 1]
    (d,) = run(coalkit.fstats, "deep-species", tests=[("A", "C", "B", "O")]).d
    assert d.value == pytest.approx(1)
    assert d.z > 5
