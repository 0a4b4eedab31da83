"""Simulated data that no tree explains."""

import msprime

import coalkit
from harness.simulated import loaded_gene_trees

TREE = "(((A:0.3,B:0.3):0.3,(C:0.4,D:0.4):0.2):0.4,E:1.0);"
LOCI = 300


def with_gene_flow(rate, seed):
    """Each lineage of B and of C moves to the other at this rate."""
    demography = msprime.Demography.from_species_tree(TREE, initial_size=1)
    demography.set_symmetric_migration_rate(["B", "C"], rate)
    replicates = msprime.sim_ancestry(
        dict.fromkeys("ABCDE", 2), demography=demography, ploidy=1, num_replicates=LOCI, random_seed=seed + 1
    )
    labels = dict(enumerate("AABBCCDDEE"))
    return loaded_gene_trees(
        [coalkit.parse_newick(each.first().as_newick(node_labels=labels)) for each in replicates]
    )
