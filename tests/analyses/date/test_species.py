import numpy as np
import pytest

from coalkit import InputError, date, format_newick
from coalkit.report.dating.files import dating_files
from coalkit.report.dating.text import summary_text
from harness.estimated_trees import write_alignments
from harness.simulated import clade_lengths
from harness.species import RATE, alignments_of, simulate_species

GENERATIONS = 1e5
"""In one unit of the simulation's time."""


def written(study, folder):
    lines = (format_newick(each).replace("_1", "") + "\n" for each in study.gene_trees)
    (folder / "genes.tre").write_text("".join(lines))
    return folder / "genes.tre"


def true_ages(study):
    lengths = clade_lengths(study.dated)
    ages = {}
    for clade in [*lengths, frozenset(study.dated.leaf_names())]:
        ages[clade] = sum(length for each, length in lengths.items() if each < clade and min(clade) in each)
    return ages


def test_a_rate_gives_ages_in_years_and_ancestral_sizes(tmp_path):
    study = simulate_species(6, 3, 600, 2, size_spread=0, rate_spread=0)
    path, ages = written(study, tmp_path), true_ages(study)
    result = date(path, tree=format_newick(study.dated), mutation_rate=RATE / GENERATIONS, generation_time=2)
    assert result.time_unit == "years"
    for split in result.splits:
        assert split.age / 2 / GENERATIONS == pytest.approx(ages[frozenset(split.populations)], abs=0.3)
    assert [each.size for each in result.sizes[:6]] == [None] * 6
    told = [each.size for each in result.sizes if each.size]
    assert np.median(told) == pytest.approx(GENERATIONS / 2, rel=0.25)
    assert result.clock.spread < 0.15
    assert "demes.yaml" in dating_files(result)


def test_calibrations_hold_and_intervals_cover_under_a_relaxed_clock(tmp_path):
    study = simulate_species(10, 8, 200, 3, rate_spread=0.4)
    ages = true_ages(study)
    *_, inner, _, root = sorted(ages, key=len)
    calibrate = {tuple(root): (11.5, 12.5), tuple(inner): ages[inner]}
    result = date(written(study, tmp_path), tree=format_newick(study.dated), calibrate=calibrate)
    intervals = {frozenset(each.populations): each.interval for each in result.splits}
    assert intervals.pop(inner) == pytest.approx((ages[inner], ages[inner]))
    assert np.mean([low < ages[clade] < high for clade, (low, high) in intervals.items()]) > 0.8
    assert result.clock.spread > 0.2
    assert result.clock.rate == pytest.approx(RATE, rel=0.4)


def test_alignments_of_species_are_dated_by_their_gene_trees(tmp_path):
    study = simulate_species(4, 6, 60, 1, rate_spread=0)
    write_alignments(tmp_path / "loci", alignments_of(study.gene_trees, 500, 1))
    panel = {f"{name}_1": name for name in study.dated.leaf_names()}
    result = date(tmp_path / "loci", populations=panel, outgroup="O", seed=1)
    assert (result.time_unit, result.fit, result.splits[0].age) == ("relative", None, 1)
    assert result.splits[1].age == pytest.approx(2 / 3, abs=0.12)
    assert "60 gene trees" in summary_text(result)


def test_divergent_alignments_are_dated_by_their_gene_trees_whatever_their_samples(tmp_path):
    study = simulate_species(6, 60, 150, 1, rate_spread=0, lineages=2)
    write_alignments(tmp_path / "loci", alignments_of(study.gene_trees, 500, 1))
    panel = {f"{name}_{copy}": name for name in study.dated.leaf_names() for copy in (1, 2)}
    result = date(tmp_path / "loci", populations=panel, outgroup="O", mutation_rate=RATE / 1e5, seed=1)
    assert result.splits[0].age == pytest.approx(90e5, rel=0.1)
    assert result.splits[1].age == pytest.approx(60e5, rel=0.1)


def test_two_species_tell_no_size_and_are_still_drawn(tmp_path):
    (tmp_path / "genes.tre").write_text("(A:0.1,B:0.1);\n(A:0.12,B:0.1);\n" * 10)
    result = date(tmp_path / "genes.tre", tree="(A,B);", mutation_rate=1e-8)
    low, high = result.splits[0].interval
    assert low < 1e7 < high
    assert {each.size for each in result.sizes} == {None}
    assert "fitted spectra" not in dating_files(result)["report.html"]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"sequence_length": 1e6}, "do not apply"), ({"calibrate": ["A,B=9", "A,C=5"]}, "cannot be older")],
)
def test_refusals(tmp_path, options, message):
    (tmp_path / "genes.tre").write_text("(((A:1,B:1):1,C:2):1,D:3);\n" * 20)
    with pytest.raises(InputError, match=message):
        date(tmp_path / "genes.tre", tree="(((A,B),C),D);", **options)
