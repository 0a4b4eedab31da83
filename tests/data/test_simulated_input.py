"""The output of scrm and discoal, and samples of different ages."""

import msprime
import pytest

from coalkit import InputError, InputOptions, read_haplotypes
from coalkit.counts import Count, LeftOut
from coalkit.data.loading import load_loci
from tests.data.files import clades, rows, write

REPLICATE = "\n1\n\n//\nsegsites: 2\npositions: 0.1 0.2\n10\n10\n01\n00\n"


@pytest.mark.parametrize(
    ("command", "after", "populations", "population"),
    [
        ("scrm 4 1 -t 3 -I 2 2 2 -oSFS", "SFS: 1 1 0\n", ("pop1", "pop2"), [0, 0, 1, 1]),
        ("discoal 4 1 1000 -t 3 -p 2 3 1 -ed 0.3 1 0", "", ("pop1", "pop2"), [0, 0, 0, 1]),
        ("ms 4 1 -t 3 -p 8 -I 2 1 3 5", "", ("pop1", "pop2"), [0, 1, 1, 1]),
        ("scrm 4 1 -t 3 -I 2 2 0 -eI 0.1 0 2", "", ("pop1", "pop2"), [0, 0, 1, 1]),
        ("scrm 4 1 -t 3 -I 2 1 1 -eI 0.1 2 0", "", ("pop1", "pop2", "pop1_at_0.1"), [0, 1, 2, 2]),
    ],
)
def test_other_simulators(tmp_path, command, after, populations, population):
    data = read_haplotypes(write(tmp_path / "out", command + REPLICATE + after))
    assert data.populations == populations and data.loci[0].population.tolist() == population
    assert rows(data.loci[0]) == ["1100", "0010"]


def test_a_panel_cannot_join_scrms_samples_of_two_ages(tmp_path):
    path = write(tmp_path / "out", "scrm 4 1 -t 3 -I 2 2 1 -eI 0.1 1 0" + REPLICATE)
    data = read_haplotypes(path, InputOptions(populations=write(tmp_path / "panel", "1 A\n2 A\n3 B\n4 A")))
    assert data.loci[0].haplotype_names == ("1", "2", "3") and data.summary[LeftOut.OLDER_SAMPLES] == 1


@pytest.mark.parametrize(
    "text",
    [
        "scrm 4 1 -T -I 2 2 2\n1\n\n//\n(((1:1,3:1):1,2:2):1,4:3);\n",
        "discoal 4 1 9 -T -p 2 2 2\n1\n\n//\n[9](((0:1,2:1):1,1:2):1,3:3);\n",
        "ms 4 1 -T -r 1 9 -I 2 2 2\n1 2 3\n\n//\n[1]((1,2),(3,4));\n[2]((1,4),(3,2));\n[6](((1,3),2),4);\n",
    ],
)
def test_trees_without_mutations_are_rooted_gene_trees(tmp_path, text):
    loaded = load_loci(write(tmp_path / "out", text))
    (tree,) = loaded.gene_trees
    assert loaded.populations == ("pop1", "pop2") and tree.may_root.sum() == 1
    assert [clade for clade in clades(tree) if len(clade) > 1] == [(0, 1), (0, 0, 1), (0, 0, 1, 1)]
    (fewer,) = load_loci(tmp_path / "out", InputOptions(individuals=1)).gene_trees
    assert clades(fewer) == [(0,), (1,), (0, 1)]


@pytest.mark.parametrize(
    ("body", "message"),
    [("((1,2),(3,9));", "not the 4 haplotypes"), ("((1,2),(3", "cut off"), ("", "no tree")],
)
def test_faulty_simulated_trees(tmp_path, body, message):
    with pytest.raises(InputError, match=message):
        load_loci(write(tmp_path / "out", f"scrm 4 1 -T -I 2 2 2\n1\n\n//\n{body}\n"))


def simulate(path, *samples):
    demography = msprime.Demography.isolated_model([1000, 1000])
    demography.add_mass_migration(2000, source=1, dest=0, proportion=1)
    sets = [msprime.SampleSet(2, population, age) for population, age in samples]
    sequence = msprime.sim_ancestry(
        sets, demography=demography, sequence_length=100, recombination_rate=1e-5, random_seed=1
    )
    sequence.dump(path)
    return sequence


@pytest.mark.parametrize("individuals", [None, 1])
def test_old_samples_among_modern_ones_are_left_out(tmp_path, individuals):
    sequence, options = (
        simulate(tmp_path / "a.trees", (0, 500), (0, 0), (1, 0)),
        InputOptions(individuals=individuals),
    )
    sequence.simplify(range(4, 12)).dump(tmp_path / "b.trees")
    mixed, modern = (load_loci(tmp_path / name, options) for name in ("a.trees", "b.trees"))
    assert [sorted(clades(tree)) for tree in mixed.gene_trees] == [
        sorted(clades(tree)) for tree in modern.gene_trees
    ]
    assert mixed.summary[LeftOut.OLDER_SAMPLES] == 2 and "'tsk_0', 'tsk_1'" in mixed.warnings[0]
    assert mixed.summary[Count.SAMPLES_USED] == modern.summary[Count.SAMPLES_USED]


def test_an_ancient_population_and_overlapping_generations_stay(tmp_path):
    simulate(tmp_path / "a.trees", (0, 0), (0, 0.3), (1, 500))
    loaded = load_loci(tmp_path / "a.trees")
    assert loaded.summary[Count.SAMPLES_USED] == 6 and "'pop_1' are ancient" in loaded.warnings[0]
