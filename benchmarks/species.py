"""Lengths in substitutions beside CASTLES-II's, and ages beside those from concatenated lengths.

python -m benchmarks.species lengths --astral PATH --fasttree PATH
python -m benchmarks.species ages
"""

import argparse
import itertools
import logging

import numpy as np

from coalkit.analyses.date.model import Calibration
from coalkit.analyses.date.relaxed_clock import relaxed_ages
from coalkit.evidence.gene_trees.lengths.expecting import ancestry
from coalkit.evidence.gene_trees.lengths.fitting import fit_substitutions
from coalkit.formats.alignments.alignment import Alignment
from coalkit.models.phylogram import Phylogram
from coalkit.models.population_tree import members
from coalkit.phylogeny.dna_trees import dna_tree
from coalkit.phylogeny.sites import find_patterns
from coalkit.phylogeny.substitution import rate_table
from coalkit.phylogeny.tree_search import improve
from coalkit.runtime.parallel import Workers
from harness.peers import fasttree
from harness.simulated import print_header, print_row
from harness.species import RATE, alignments_of, castles, numbered, simulate_species

SPECIES, LOCI, SITES = 20, 300, 500
HEIGHTS = (4, 12)
ENDLESS = 10**6
"""The sites that CASTLES-II is told of for true gene trees."""
CALIBRATED_WITHIN = 0.05
"""The standard deviation of a calibration's log age."""


def lengths(options):
    """The two branches at the root are left out, since the data tell only their sum."""
    print_header("height", "gene trees", "branches", "coalkit", "CASTLES-II", "ratio", "covered")
    totals = np.zeros(2)
    for height in HEIGHTS:
        found = {"true": [], "estimated": []}
        for seed in options.seeds:
            study = simulate_species(SPECIES, height, LOCI, seed)
            estimated = fasttree(options.fasttree, alignments_of(study.gene_trees, SITES, seed))
            found["true"] += _length_errors(study, study.gene_trees, ENDLESS, options.astral)
            found["estimated"] += _length_errors(study, estimated, SITES, options.astral)
        for kind, branches in itertools.product(found, ("tips", "inner")):
            rows = np.array([row for where, *row in found[kind] if where == branches])
            ours, theirs, covered = rows.mean(axis=0)
            totals += rows.sum(axis=0)[:2]
            errors = f"{1000 * ours:.2f}", f"{1000 * theirs:.2f}", f"{ours / theirs:.2f}"
            print_row(height, kind, branches, *errors, f"{covered:.0%}")
    print(f"Errors are in thousandths of a substitution. Their overall ratio is {totals[0] / totals[1]:.2f}.")


def _length_errors(study, gene_trees, sites, astral):
    loaded, tree = numbered(gene_trees, study.substitutions)
    fit = fit_substitutions(loaded.gene_trees, tree, Workers())
    peer = castles(astral, gene_trees, study.dated, sites)
    reach = 1.96 * fit.length * fit.log_errors[0]
    for branch, clade in enumerate(tree.clades()[:-1]):
        if tree.parent[branch] != tree.root:
            theirs = peer[frozenset(loaded.populations[each] for each in members(clade))]
            errors = np.abs(np.array([fit.length[branch], theirs]) - tree.length[branch])
            yield "tips" if branch < SPECIES else "inner", *errors, errors[0] < reach[branch]


def ages(options):
    """The root and the third largest clade are calibrated, each with an error. The others are scored."""
    print_header("height", "spread of rates", "error", "concatenated", "ratio", "covered", "concatenated")
    for height, spread in itertools.product(HEIGHTS, (0.1, 0.3)):
        found = [_age_errors(height, spread, seed) for seed in options.seeds]
        ours, our_cover, theirs, their_cover = np.mean(found, axis=0)
        errors = f"{ours:.3f}", f"{theirs:.3f}", f"{ours / theirs:.2f}"
        print_row(height, spread, *errors, f"{our_cover:.0%}", f"{their_cover:.0%}")
    print("An error is the mean absolute log ratio of an age to the truth.")


def _age_errors(height, spread, seed):
    study = simulate_species(SPECIES, height, LOCI, seed, rate_spread=spread)
    loaded, tree = numbered(study.gene_trees, study.dated)
    names, alignments = loaded.populations, alignments_of(study.gene_trees, SITES, seed)
    letters = np.array(
        [[list(each[f"{name}_1"].encode()) for name in names] for each in alignments], np.uint8
    )
    depth = ancestry(tree)[:, :-1] @ tree.length[:-1]
    log_age = np.log(depth[0] - depth[SPECIES:])
    clades = tree.clades()[SPECIES:]
    known = sorted(range(len(clades)), key=lambda each: clades[each].bit_count())[-1:-4:-2]
    given = np.random.default_rng(seed).normal(log_age, CALIBRATED_WITHIN)
    calibrations = [Calibration(clades[each], given[each], CALIBRATED_WITHIN) for each in known]
    fit = fit_substitutions([dna_tree(Alignment(names, each)) for each in letters], tree, Workers())
    concatenated = _concatenated(Alignment(names, np.hstack(letters)), tree)
    found = []
    for length, covariance in ((fit.length, fit.covariance), concatenated):
        age = relaxed_ages(tree.with_lengths(np.append(length, np.inf)), covariance, calibrations, None).age
        error = np.abs(age.mean - log_age)
        _, low, high = age.intervals(1.96)
        is_covered = (low < np.exp(log_age)) & (np.exp(log_age) < high)
        found += [np.delete(each, known).mean() for each in (error, is_covered)]
    return found


def _concatenated(alignment, tree):
    """Lengths by maximum likelihood on the true tree, with Poisson errors. Only the sum at the root is
    told."""
    sites = find_patterns(alignment)
    start = Phylogram(np.column_stack((tree.left, tree.right)), np.append(RATE * tree.length[:-1], 0))
    length = improve(start, sites, rate_table(4), rearrange=False)[0].length[:-1].clip(1 / sites.num_columns)
    at_root, slide = list(tree.children()[tree.root]), np.zeros(len(length))
    length[at_root] = length[at_root].sum() * tree.length[at_root] / tree.length[at_root].sum()
    slide[at_root] = length[at_root].sum() * np.array([1, -1])
    return length, np.diag(length / sites.num_columns) + np.outer(slide, slide)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["lengths", "ages"])
    parser.add_argument("--astral", help="ASTRAL-IV, which has CASTLES-II.")
    parser.add_argument("--fasttree")
    parser.add_argument("--seeds", type=int, nargs="+", default=[11, 12, 13])
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    {"lengths": lengths, "ages": ages}[arguments.part](arguments)
