import numpy as np
import pytest

from coalkit.coalescent.histories import evaluate
from coalkit.coalescent.packing import pack_loci
from coalkit.coalescent.sampling.engine import Tuning, draw
from coalkit.coalescent.sampling.interchanges import neighbour_histories
from coalkit.models.rearrange import interchange
from coalkit.runtime.parallel import Workers
from tests.coalescent.cases import awkward_gene_trees, random_population_tree, score

DRAWS = 3000


@pytest.mark.parametrize("populations", [3, 4, 5, 6, 9])
def test_neighbours_match_the_exact_likelihood_of_each_interchange(populations):
    rng = np.random.default_rng(populations)
    tree = random_population_tree(rng, populations, (0.1, 0.3, 0.6))
    genes = awkward_gene_trees(rng, tree, 15, most_leaves=10)
    loci, workers = pack_loci(genes, populations), Workers()
    sizes, tuning = np.full(len(loci), DRAWS), Tuning(32, 4, 0.02, 30)
    draws = draw(loci, np.arange(len(loci)), tree, sizes, 1, tuning, workers, keep_full=True)
    own, log_term = evaluate(draws.histories, loci.count, tree.length, workers)
    exact = score(genes, tree, "configurations")[0]
    for branch in tree.inner_branches():
        tables = neighbour_histories(draws, log_term, loci.graphs.lineages, tree, branch)
        for child, table in zip(tree.children()[branch], tables, strict=True):
            found = evaluate(table, loci.count, tree.length, workers)[0]
            gain = loci.per_input(found.log_probability - own.log_probability)
            expected = score(genes, interchange(tree, [(branch, child)]), "configurations")[0] - exact
            assert (np.abs(gain - expected) <= 5 * np.sqrt(loci.per_input(found.variance)) + 3 / DRAWS).all()
            assert np.median(np.abs(gain - expected)) < 0.06
