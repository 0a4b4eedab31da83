import numpy as np

from coalkit.demography.substitution import rate_table
from coalkit.demography.tree_search import build_tree

CHECKS = ("signal",)


def check_sites(*a):
    return []


def check_trees(*a):
    pass


def survey_trees(loci, categories, workers):
    return [build_tree(l.sites, rate_table(categories), np.random.default_rng(0)) for l in loci]
