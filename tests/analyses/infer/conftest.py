import pytest

import coalkit

FIVE = "(((A:0.3,B:0.3):0.4,(C:0.4,D:0.4):0.3):0.5,E:1.2);"


@pytest.fixture(scope="session")
def truth():
    return coalkit.parse_newick(FIVE)


@pytest.fixture(scope="session")
def gene_trees(truth):
    """Two lineages of each population, marked rooted."""
    return coalkit.simulate_gene_trees(truth, haplotypes=2, num_loci=150, seed=4)
