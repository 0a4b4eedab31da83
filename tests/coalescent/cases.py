"""Random and written trees for the engines' tests, and one way to score them."""

import numpy as np

from coalkit import parse_newick
from coalkit.coalescent.engines import compute_probabilities
from coalkit.coalescent.packing import pack_loci
from coalkit.models.gene_tree import GeneTree
from coalkit.models.population_graph import build_tree
from coalkit.models.population_tree import from_named
from coalkit.runtime.parallel import Workers

EXACT = ("configurations", "compact")
ROOTS = ("rooted", "unrooted", "partly")


def population_tree(newick):
    """Populations are A, B, C and so on."""
    named = parse_newick(newick)
    return from_named(named, {name: ord(name) - ord("A") for name in named.leaf_names()})


def gene_tree(newick, rooted=True):
    named = parse_newick(newick)
    taxon = np.array([ord(label) - ord("A") if label else -1 for label in named.label])
    return GeneTree(named.parent, taxon, named.parent < 0 if rooted else taxon < 0)


def random_population_tree(rng, size, lengths=(0.05, 0.3, 0.7, 1.5)):
    nodes, children = list(range(size)), {}
    for joined in range(size, 2 * size - 1):
        rng.shuffle(nodes)
        children[joined] = (nodes.pop(), nodes.pop())
        nodes.append(joined)
    return build_tree(children, rng.choice(lengths, 2 * size - 1).astype(float), nodes[0])


def random_gene_tree(rng, populations, root="rooted", degrees=(2, 2, 2, 3, 4)):
    """Join leaves of these populations at random, with no regard to any population tree."""
    taxon, parent, waiting = list(populations), [-1] * len(populations), list(range(len(populations)))
    while len(waiting) > 1:
        for _ in range(min(rng.choice(degrees), len(waiting))):
            parent[waiting.pop(rng.integers(len(waiting)))] = len(parent)
        waiting.append(len(parent))
        parent.append(-1)
        taxon.append(-1)
    may_root = np.array(parent) < 0
    chance = {"rooted": 0, "partly": 0.6, "unrooted": 1}[root]
    for node in reversed(range(len(populations), len(parent) - 1)):
        may_root[node] = may_root[parent[node]] and rng.random() < chance
    return GeneTree(np.array(parent), np.array(taxon), may_root)


def awkward_gene_trees(rng, tree, count, most_leaves):
    """Leaves fall in populations at random, so that some have several and some none."""
    return [
        random_gene_tree(
            rng, rng.integers(tree.num_populations, size=rng.integers(4, most_leaves + 1)), ROOTS[number % 3]
        )
        for number in range(count)
    ]


def score(genes, tree, engine, most_error=0.02, seed=1, workers=None):
    """Each gene tree's log probability, and its standard error."""
    loci = pack_loci(genes, tree.num_populations)
    found = compute_probabilities(loci, tree, engine, most_error, seed, workers or Workers())
    return loci.per_input(found.log_probability), loci.per_input(found.standard_error)
