"""All three engines against plain enumeration, theory and each other."""

import math
from collections import Counter

import numpy as np
import pytest

from coalkit import LimitError, format_newick, parse_newick, simulate_gene_trees
from coalkit.coalescent import engines
from coalkit.coalescent.engines import ENGINES, compute_probabilities
from coalkit.coalescent.exact import configurations
from coalkit.coalescent.packing import pack_loci
from coalkit.coalescent.sampling import engine as sampled
from coalkit.coalescent.sampling.engine import Tuning
from coalkit.models.gene_tree import GeneTree
from coalkit.models.population_graph import build_tree
from coalkit.runtime.parallel import Workers, start_workers
from tests.coalescent import twins
from tests.coalescent.cases import (
    EXACT,
    awkward_gene_trees,
    gene_tree,
    population_tree,
    random_gene_tree,
    random_population_tree,
    score,
)

LENGTHS = {"usual": (0.05, 0.3, 0.7, 1.5), "zeros": (0, 0, 0.5), "extreme": (0, 1e-9, 1e-3, 1, 50)}
SYMMETRIC = [
    "((A,B),(A,B));",
    "((A,A),(A,A),(A,A));",
    "((A,B,C),(A,B,C));",
    "((A,B),(A,B),(A,B));",
    "(((A,B),C),((A,B),C));",
    "((A,A,B),(A,A,B),C);",
    "((A,B),(A,B),C,C);",
    "(A,(A,B,C,C));",
    "(A,(B,C));",
]


def check_engines(genes, tree, expected):
    for engine in EXACT:
        values, errors = score(genes, tree, engine)
        assert values == pytest.approx(expected, abs=1e-9, rel=1e-12), engine
        assert not errors.any()
    values, errors = score(genes, tree, "sampled")
    assert errors.max() <= 0.02
    assert (np.abs(values - expected) <= 4.5 * errors + 1e-9).all()


@pytest.mark.parametrize("lengths", LENGTHS)
@pytest.mark.parametrize("populations", [1, 2, 3, 4, 5])
def test_random_awkward_trees_match_enumeration(populations, lengths):
    rng = np.random.default_rng([populations, len(lengths), len(LENGTHS[lengths])])
    tree = random_population_tree(rng, populations, LENGTHS[lengths])
    genes = awkward_gene_trees(rng, tree, 15, most_leaves=7)
    check_engines(genes, tree, [twins.log_probability(gene, tree) for gene in genes])


@pytest.mark.parametrize("rooted", [True, False])
def test_symmetric_trees_match_enumeration(rooted):
    tree = population_tree("((A:0.4,B:0.9):0.3,C:0.6);")
    genes = [gene_tree(text, rooted) for text in SYMMETRIC]
    check_engines(genes, tree, [twins.log_probability(gene, tree) for gene in genes])


def test_worked_example_of_wu_2016():
    tree, gene = population_tree("((A:0.5,B:0.5):0.5,C:1);"), gene_tree("(((A,A),B),((A,B),C));")

    def leaving(branches):
        return "".join(str(count) for _, count in twins.lineage_counts(branches, gene, tree)[:4])

    (binary,) = twins.binary_trees(gene)
    listed = Counter(leaving(branches) for branches, _ in twins.histories(binary, gene.taxon, tree))
    assert listed == {"3215": 1, "3214": 2, "3213": 2, "3212": 1, "2214": 1, "2213": 2, "2212": 1}
    assert {leaving(key): value for key, value in twins.coefficients(gene, tree).items()}["2213"] == 0.5
    check_engines([gene], tree, [-5.547501438])


def as_newick(binary, letters):
    if isinstance(binary, frozenset):
        return "(" + ",".join(as_newick(part, letters) for part in binary) + ")"
    return letters[binary]


@pytest.mark.parametrize("engine", EXACT)
@pytest.mark.parametrize("letters", ["ABCDA", "AABBCD", "AAACC"])
def test_probabilities_of_all_topologies_sum_to_one(engine, letters):
    tree = population_tree("((A:0.4,B:0.9):0.3,(C:0.6,D:0):2);")
    rooted = [gene_tree(as_newick(each, letters) + ";") for each in twins.joinings(range(len(letters)))]
    unrooted = [
        gene_tree(f"({letters[0]},{as_newick(each, letters)});", rooted=False)
        for each in twins.joinings(range(1, len(letters)))
    ]
    for genes in (rooted, unrooted):
        assert np.exp(score(genes, tree, engine)[0]).sum() == pytest.approx(1, abs=1e-12)


def test_frequencies_agree_with_msprime():
    newick, size = "((A:0.3,B:0.8):0.4,(C:0.2,D:1):0.7);", 3000
    drawn = simulate_gene_trees(parse_newick(newick), haplotypes=1, num_loci=size, seed=5)
    bare = (type(each)(each.parent, each.length * np.nan, each.label) for each in drawn)
    loci = pack_loci((gene_tree(format_newick(each)) for each in bare), 4)
    found = compute_probabilities(loci, population_tree(newick), "exact", 0.02, 1, Workers())
    expected = size * np.exp(found.log_probability)
    assert len(loci) == 15
    # The 0.999 quantile of chi-square on 14 degrees of freedom.
    assert ((loci.count - expected) ** 2 / expected).sum() < 36.1


def test_sampled_errors_are_calibrated():
    rng = np.random.default_rng(3)
    tree = random_population_tree(rng, 4)
    genes = awkward_gene_trees(rng, tree, 300, most_leaves=12)
    values, errors = score(genes, tree, "sampled")
    scores = (values - score(genes, tree, "exact")[0])[errors > 0] / errors[errors > 0]
    assert abs(scores.mean()) < 0.25
    assert 0.5 < scores.std() < 1.2


def test_smaller_errors_on_request():
    tree, genes = population_tree("((A:1,B:1):1,C:1);"), [gene_tree("(((A,A),(B,B)),((A,B),(C,C)));")]
    values, errors = score(genes, tree, "sampled", most_error=0.001)
    assert errors[0] <= 0.001
    assert values[0] == pytest.approx(twins.log_probability(genes[0], tree), abs=0.004)


def caterpillar(letters):
    return "(" * (len(letters) - 1) + letters[0] + "".join(f",{letter})" for letter in letters[1:])


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("newick", "letters"), [("(A:0.01,B:1);", "A" * 1000), ("(A:0,B:0);", "AB" * 500)])
def test_caterpillar_of_a_thousand_in_one_population(engine, newick, letters):
    values, errors = score([gene_tree(caterpillar(letters) + ";")], population_tree(newick), engine)
    expected = -sum(math.log(twins.pairs(count)) for count in range(2, 1001))
    assert values[0] == pytest.approx(expected, abs=1e-7 + 4 * errors[0])


@pytest.mark.parametrize("length", [0, 1e-6, 0.05, 2, 50])
def test_logarithmic_modes_agree(length):
    """Over 60 lineages for `configurations`, and over 520 for `compact`, leave floating point's range."""
    tree = population_tree(f"(A:{length},B:{length});")
    genes = [gene_tree(f"(({caterpillar('A' * size)},{caterpillar('B' * 9)}),(A,B));") for size in (70, 540)]
    check_engines(genes, tree, score(genes, tree, "compact")[0])


@pytest.mark.parametrize("length", [5, 20, 50])
@pytest.mark.parametrize("root", ["rooted", "unrooted"])
def test_discordant_trees_on_long_branches(length, root):
    rng = np.random.default_rng(length)
    tree = random_population_tree(rng, 3, [length])
    genes = [random_gene_tree(rng, [0, 1, 2] * 6, root) for _ in range(10)]
    check_engines(genes, tree, score(genes, tree, "compact")[0])


def test_threads_do_not_change_results(monkeypatch):
    monkeypatch.setattr(sampled, "COALESCENCES_PER_CALL", 1)
    monkeypatch.setattr(configurations, "STEPS_PER_CALL", 1)
    rng = np.random.default_rng(4)
    tree = random_population_tree(rng, 4)
    genes = awkward_gene_trees(rng, tree, 30, most_leaves=10)
    with start_workers(3) as workers:
        for engine in ENGINES:
            assert np.array_equal(score(genes, tree, engine), score(genes, tree, engine, workers=workers))


def test_tables_outgrow_their_first_capacity(monkeypatch):
    rng = np.random.default_rng(5)
    tree = random_population_tree(rng, 4)
    genes = awkward_gene_trees(rng, tree, 12, most_leaves=14)
    roomy = score(genes, tree, "sampled")
    monkeypatch.setattr(sampled, "FIRST_CAPACITY", 2)
    assert np.array_equal(score(genes, tree, "sampled"), roomy)
    monkeypatch.setattr(sampled, "MOST_CAPACITY", 4)
    with pytest.raises(LimitError, match="too large to sample"):
        score(genes, tree, "sampled")


def large_case():
    tree = random_population_tree(np.random.default_rng(6), 20)
    clades = [caterpillar(chr(ord("A") + population) * 4) for population in range(20)]
    return tree, [gene_tree("((A,B),C);"), gene_tree(caterpillar(clades) + ";")]


def balanced(parts):
    half = len(parts) // 2
    return f"({balanced(parts[:half])},{balanced(parts[half:])})" if half else parts[0]


@pytest.mark.parametrize("engine", ["exact", *EXACT])
def test_exact_engines_refuse_what_they_cannot_afford(engine):
    tree, genes = large_case()
    with pytest.raises(
        LimitError, match=r"1 of the gene trees .* predicted cost of tree 2 .* auto or sampled"
    ):
        score([genes[0], gene_tree(balanced(sorted("ABCDEFGHIJKLMNOPQRST" * 8)) + ";")], tree, engine)


def test_auto_samples_only_the_costly_trees():
    tree, genes = large_case()
    found = compute_probabilities(pack_loci(genes, 20), tree, "auto", 0.02, 1, Workers())
    assert (found.engine == engines.SAMPLED).tolist() == [False, True]
    assert found.standard_error[0] == 0 < found.standard_error[1] <= 0.02


def test_auto_turns_exact_where_sampling_would_cost_more(monkeypatch):
    monkeypatch.setattr(engines, "LONG_SECONDS", 0)
    monkeypatch.setattr(engines, "SECONDS_PER_SUBSET", 0)
    tree, genes = population_tree("((A:1,B:1):1,C:1);"), [gene_tree("(((A,A),(B,B)),((A,B),(C,C)));")]
    assert score(genes, tree, "auto", most_error=0.5)[1][0] > 0
    values, errors = score(genes, tree, "auto", most_error=1e-4)
    assert (values[0], errors[0]) == (pytest.approx(twins.log_probability(genes[0], tree)), 0)


def test_a_sample_that_a_few_draws_dominate_is_refused(monkeypatch):
    monkeypatch.setattr(engines, "TRIAL_DRAWS", 256)
    monkeypatch.setattr(engines, "MOST_DRAWS", 512)
    # Untuned, the draws for this tree are as poor as those that the guard is for.
    monkeypatch.setattr(engines, "Tuning", lambda **given: Tuning(**given)._replace(rounds=0))
    tree = random_population_tree(np.random.default_rng(7), 1000, [0.05])
    # Two polytomies: the even populations, and the odd ones.
    parent = np.array([1000, 1001] * 500 + [1002, 1002, -1])
    gene = GeneTree(parent, np.array([*range(1000), -1, -1, -1]), parent < 0)
    with pytest.raises(LimitError, match="cannot be sampled reliably"):
        score([gene], tree, "sampled")


def test_transition_tables_count_against_memory():
    size = 1000
    children = {size + step: (step + 1, size + step - 1 if step else 0) for step in range(size - 1)}
    tree = build_tree(children, np.ones(2 * size - 1), 2 * size - 2)
    gene = random_gene_tree(np.random.default_rng(8), range(size), degrees=[2])
    with pytest.raises(LimitError, match="too much memory"):
        score([gene], tree, "configurations")


def test_a_polytomy_too_wide_to_sample_is_named_or_scored_exactly():
    tree, genes = (
        population_tree("(A:0.1,B:0.1);"),
        [gene_tree("((A,B),A);"), gene_tree(f"({'(A,B),' * 19}A);")],
    )
    with pytest.raises(LimitError, match="tree 2 joins 19 clades"):
        score(genes, tree, "sampled")
    genes[1] = gene_tree(f"({'(A,B),' * 17}A);")
    assert not score(genes, tree, "auto")[1].any()
