"""Gene tree probabilities on admixture graphs."""

import itertools
import json
import math
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest

import coalkit
from coalkit.coalescent.edges import Edges
from coalkit.coalescent.engines import compute_probabilities
from coalkit.coalescent.forks import as_forks
from coalkit.coalescent.packing import pack_loci
from coalkit.coalescent.sampling.engine import Tuning, draw
from coalkit.runtime.parallel import Workers
from harness.genotypes import random_history, with_pulses
from harness.simulated import clade_lengths
from tests.coalescent import cases, twins


def _merged(lineages, forks):
    """Each set of lineages that these can become, with the number of sequences of coalescences that give
    it."""
    ways, level = Counter(), Counter([lineages])
    while level:
        ways += level
        following = Counter()
        for present, count in level.items():
            for pair in map(frozenset, itertools.combinations(present, 2)):
                if pair in forks:
                    following[present - pair | {pair}] += count
        level = following
    return ways


def _forks(binary):
    return {binary}.union(*map(_forks, binary)) if isinstance(binary, frozenset) else set()


def exact_probability(gene, graph):
    """Follow every lineage up every edge, one node at a time."""
    total = 0.0
    for binary in twins.binary_trees(gene):
        forks = _forks(binary)
        start = tuple(
            frozenset(np.flatnonzero(gene.taxon == node).tolist()) for node in range(len(graph.parent))
        )
        states = {start: 1.0}
        for node in range(len(graph.parent)):
            minor = graph.proportion[node]
            edges = [
                (graph.parent[node], graph.length[node]),
                (graph.second[node], graph.second_length[node]),
            ]
            following = defaultdict(float)
            for state, chance in states.items():
                here = list(state[node])
                for routes in itertools.product(range(1 + (graph.second[node] >= 0)), repeat=len(here)):
                    sides = [frozenset(itertools.compress(here, np.equal(routes, side))) for side in (0, 1)]
                    for ends in itertools.product(*(_merged(side, forks).items() for side in sides)):
                        weight, after = (
                            chance * (1 - minor) ** len(sides[0]) * minor ** len(sides[1]),
                            list(state),
                        )
                        after[node] = frozenset()
                        for side, (left, ways), (parent, length) in zip(sides, ends, edges, strict=True):
                            weight *= ways * float(twins.sequence_chance(len(side), len(left), float(length)))
                            after[parent] |= left
                        following[tuple(after)] += weight
            states = following
        total += sum(states.values())
    return total


def random_graph(size, pulses, seed):
    graph = with_pulses(random_history(size - 1, 1, seed), pulses, seed).graph()
    added = 0.3 * (graph.second >= 0)
    return graph._replace(length=graph.length + added, second_length=added / 2)


@pytest.mark.parametrize("seed", range(6))
def test_sampled_values_match_the_twin(seed):
    graph, generator = random_graph(5, 1 + seed % 2, seed), np.random.default_rng(seed)
    genes = cases.awkward_gene_trees(generator, graph, 3, 5)
    loci = pack_loci(genes, 5)
    found = compute_probabilities(loci, Edges.of(graph), "auto", 0.01, seed, Workers())
    for gene, value in zip(genes, loci.per_input(found.log_probability), strict=True):
        assert value == pytest.approx(math.log(exact_probability(gene, graph)), abs=0.04)


@pytest.mark.parametrize("seed", range(4))
def test_a_tree_gives_what_the_exact_engine_does(seed):
    generator = np.random.default_rng(seed)
    tree = cases.random_population_tree(generator, 5)
    genes = cases.awkward_gene_trees(generator, tree, 12, 10)
    loci = pack_loci(genes, 5)
    found = compute_probabilities(loci, Edges.of(tree), "auto", 0.01, seed, Workers())
    assert loci.per_input(found.log_probability) == pytest.approx(
        cases.score(genes, tree, "compact")[0], abs=0.045
    )


def test_gradients_match_finite_differences():
    graph = random_graph(5, 2, 1)
    loci = as_forks(pack_loci(cases.awkward_gene_trees(np.random.default_rng(1), graph, 9, 9), 5))
    edges, everyone = Edges.of(graph), np.arange(len(loci))
    histories = draw(loci, everyone, edges, np.full(len(loci), 50), 1, Tuning(8, 2, 0.0), Workers()).histories

    def total(moved):
        found = moved.likelihood(histories, loci.count, Workers())[0]
        return loci.count @ (found.log_probability - found.correction)

    found, in_shares = edges.likelihood(histories, loci.count, Workers())
    for field, slopes in (
        ("length", (loci.count @ found.score)[:-1]),
        ("proportion", loci.count @ in_shares),
    ):
        values = getattr(edges, field)
        for place, slope in enumerate(slopes):
            step = 1e-6 * (np.arange(len(values)) == place)
            up, down = (total(edges._replace(**{field: values + each})) for each in (step, -step))
            assert slope == pytest.approx((up - down) / 2e-6, rel=1e-4, abs=1e-5)


def test_probabilities_are_the_frequencies_of_msprime(tmp_path):
    path = tmp_path / "graph.tre"
    path.write_text("(((A:0.3,((B:0.2,D:0.2):0.1)#H1:0.2::0.7):0.4,(#H1:0.5::0.3,C:0.5):0.3):0.2,E:1);")
    genes = coalkit.simulate_gene_trees(coalkit.read_graphs(path)[0], haplotypes=1, num_loci=6000, seed=1)
    shapes = [frozenset(clade_lengths(gene)) for gene in genes]
    common = Counter(shapes).most_common(15)
    found = coalkit.gene_tree_probabilities(
        [genes[shapes.index(shape)] for shape, _ in common], tree=path, seed=1, max_error=0.01
    )
    for (_, count), locus in zip(common, found.loci, strict=True):
        assert 6000 * math.exp(locus.log_probability) == pytest.approx(count, abs=4 * math.sqrt(count))


def test_reference_values(tmp_path):
    for case in json.loads(Path(__file__).with_name("networks.json").read_text()):
        (path := tmp_path / "graph.tre").write_text(case["network"])
        genes = [coalkit.parse_newick(case["gene_tree"])]
        found = coalkit.gene_tree_probabilities(genes, tree=path, rooted=case["rooted"], seed=1)
        assert found.log_likelihood == pytest.approx(case["log_probability"], abs=4 * found.standard_error)


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("((A:1,(B:1)#H1:0):1,(#H1:0,C:1):1);", {}, "needs its proportion"),
        ("((A:1,(B:1)#H1:0::0.7),(#H1:0::0.3,C:1):1);", {}, "above 'A', 'B' needs a length"),
        ("((A:1,(B:1)#H1:0::0.7):1,(#H1:0::0.3,C:1):1);", {"engine": "exact"}, "only the sampled engine"),
    ],
)
def test_an_incomplete_graph_is_refused(tmp_path, text, settings, message):
    (path := tmp_path / "graph.tre").write_text(text)
    with pytest.raises(coalkit.InputError, match=message):
        coalkit.gene_tree_probabilities([coalkit.parse_newick("((A,B),C);")], tree=path, **settings)
