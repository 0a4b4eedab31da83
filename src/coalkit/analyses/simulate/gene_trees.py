"""Gene trees drawn from a population tree or graph."""

import numpy as np

from coalkit.analyses.simulate.model import Simulator
from coalkit.models.graph_edges import NamedGraph
from coalkit.models.tree import Tree


def simulate_gene_trees(
    tree: Tree | NamedGraph,
    *,
    haplotypes: int,
    num_loci: int,
    seed: int,
    migration: float = 0,
    growth: float = 0,
) -> list[Tree]:
    """Draw rooted gene trees under the multispecies coalescent, with leaves named by their population.

    `tree` may also be a graph with its names, as `read_graphs` gives them.
    Lengths, in `tree` and in the result, are in coalescent units: a pair coalesces at rate 1.
    `migration` is 4Nm, as in ms's `-I`, and `growth` is alpha, as in ms's `-G`.
    """
    model = Simulator(tree, haplotypes, migration=migration, growth=growth)
    leaves = tuple(name for name in model.populations for _ in range(haplotypes))
    label = leaves + ("",) * (len(leaves) - 1)
    gene_trees = []
    # msprime numbers the samples first and then the ancestors by age, so children precede parents.
    for genealogy in model.genealogies(num_loci, np.random.default_rng(seed)):
        parent = np.full(len(label), -1, dtype=np.int64)
        parent[genealogy.edges_child] = genealogy.edges_parent
        length = genealogy.nodes_time[parent] - genealogy.nodes_time
        length[-1] = np.nan
        gene_trees.append(Tree(parent, length, label, rooted=True))
    return gene_trees
