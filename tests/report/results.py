"""Results of `infer` made by hand, of any size and with every optional part."""

import dataclasses

import numpy as np

from coalkit.analyses.infer.estimate import Estimate
from coalkit.analyses.infer.result import Candidate, Inference, Misfit, MisfitPair, RankedTree
from coalkit.formats.trees.newick import format_newick
from coalkit.models.population_tree import build_tree, to_named
from coalkit.models.rearrange import adjacent_rootings, interchange

AWKWARD_NAMES = ("O'Brien", '<script>alert("x")</script>', "$a_1$ & $b$", "São Tomé", "=1+1", "pop-1", "7")


def made_result(names, *, unknown=(), seed=1, **changes):
    """A random tree of these populations, in which the branches numbered in `unknown` have no length."""
    random, names, count = np.random.default_rng(seed), tuple(names), len(names)
    waiting, children = list(range(count)), {}
    for node in range(count, 2 * count - 1):
        children[node] = tuple(waiting.pop(random.integers(len(waiting))) for _ in range(2))
        waiting.append(node)
    tree = build_tree(children, random.uniform(0.03, 0.4, 2 * count - 1), waiting[0])
    intervals = tree.length[:-1, None] * [0.75, 1.3]
    intervals[list(unknown)] = np.nan
    estimate = Estimate(
        tree,
        "estimated",
        unknown=dict.fromkeys(unknown, "the branch never holds two lineages"),
        support=np.minimum(random.uniform(0.6, 1.6, len(tree.length)), 1),
        intervals=intervals,
    )
    others = adjacent_rootings(tree)[:1]
    others += [interchange(tree, [(each, int(tree.left[each]))]) for each in tree.inner_branches()[:3]]
    newicks = [format_newick(to_named(each, names)) for each in (tree, *others)]
    z = np.triu(random.normal(size=(count, count)), 1)
    z[0, -1] = 6.5
    worst = (names[0], names[-1])
    result = Inference(
        tree=estimate.named_tree(names),
        evidence="haplotypes",
        method="ml",
        log_likelihood=-6.0,
        standard_error=0.25,
        num_loci=3,
        root="estimated",
        root_support=estimate.root_support(),
        branches=estimate.branches(names),
        populations=names,
        input_kind="VCF or BCF",
        locus_names=("first", "<second>", "third"),
        seed=seed,
        bootstrap=1000,
        num_blocks=3,
        summary={"records read": 12345, "records left out: failed a filter": 17, "loci used": 3},
        warnings=(f"{names[1]} looks odd.",),
        locus_log_likelihoods=(-1.0, -2.0, -3.0),
        best_trees=tuple(
            RankedTree(each, -6.0 - rank, -rank, 0.1, -rank) for rank, each in enumerate(newicks)
        ),
        candidates=(
            Candidate(newicks[0], -6.0, 0.25, 0.0, 0.0, 1.0, ("first",), (-1.0, -2.0, -3.0)),
            Candidate(newicks[-1], -9.0, 0.25, -3.0, -3.0, 0.0, ("<second>",), (-5.0, -1.0, -3.0)),
        )[: 2 * (count > 2)],
        misfit=Misfit(z + z.T, 4.5, (MisfitPair(worst, 6.5),), worst) if count > 2 else None,
    )
    return dataclasses.replace(result, **changes)
