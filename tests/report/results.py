"""Results of `infer` made by hand, of any size and with every optional part."""

import dataclasses

import numpy as np

from coalkit.analyses.infer.result import Candidate, Inference, Misfit, MisfitPair, Plan, RankedTree
from coalkit.formats.trees.newick import format_newick
from coalkit.models.branch import Branch, SupportParts, support_of
from coalkit.models.population_graph import build_tree
from coalkit.models.population_tree import members, to_named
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
    branches = []
    for branch, clade in enumerate(tree.clades()[:-1]):
        populations, length = tuple(names[each] for each in members(clade)), float(tree.length[branch])
        parts = SupportParts(min(random.uniform(0.6, 1.6), 1.0), 1.0) if branch >= count else None
        known = Branch(populations, length, (0.75 * length, 1.3 * length), support_of(parts), length)
        note = Branch(populations, None, support=known.support, note="the branch never holds two lineages")
        branches.append(dataclasses.replace(note if branch in unknown else known, support_parts=parts))
    lengths = np.array([np.nan if each.length is None else each.length for each in branches] + [np.inf])
    labels = [f"{each.support:.3g}" for each in branches[count:]]
    others = adjacent_rootings(tree)[:1]
    others += [interchange(tree, [(each, int(tree.left[each]))]) for each in tree.inner_branches()[:3]]
    newicks = [format_newick(to_named(each, names)) for each in (tree, *others)]
    z = np.triu(random.normal(size=(count, count)), 1)
    z[0, -1] = 6.5
    worst = (names[0], names[-1])
    result = Inference(
        tree=to_named(tree.with_lengths(lengths), names, [*labels, ""]),
        plan=Plan(
            "haplotypes", "they are phased", "tree", 0, True, "it was asked for", "full", "none is given"
        ),
        evidence="haplotypes",
        method="ml",
        log_likelihood=-6.0,
        standard_error=0.25,
        num_loci=3,
        root="estimated",
        root_support=0.98 if count > 2 else None,
        branches=tuple(branches),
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
