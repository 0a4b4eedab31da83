"""Two rules of `infer`, each beside its absence, on simulations that played no part in making them.

python -m verification.rules anchor
python -m verification.rules intervals --fasttree PATH
"""

import logging
from dataclasses import replace
from unittest import mock

import click
import numpy as np

import coalkit
from coalkit.analyses.infer import describing, finding
from harness.estimated_trees import estimate_gene_trees, simulate_study, species_of
from harness.genotypes import linked_snps, random_history, with_pulses
from harness.simulated import clade_lengths, print_header, print_row
from verification.common import verdict

FIRST_SEED = 7000


@click.group(help=__doc__)
def main():
    logging.disable(logging.WARNING)


def wrong_admixed(result, history):
    """The populations whose ancestry is mixed in just one of the result and the truth."""
    truth = history.graph()
    true = {name for pulse in truth.pulses() for name in names_of(pulse.populations, history.populations)}
    found = {name for each in result.admixture for name in each.populations}
    return len((true & set(result.populations)) ^ found)


def names_of(clade, populations):
    return [name for number, name in enumerate(populations) if clade >> number & 1]


def with_no_anchor(snps, **settings):
    annealing = finding.Annealing

    def unanchored(surrogate, rules, run):
        return annealing(surrogate, rules._replace(outgroup=0), replace(run, outgroup=0))

    with mock.patch.object(finding, "Annealing", unanchored):
        return snps.infer(**settings)


@main.command()
@click.option("--replicates", default=20)
def anchor(replicates):
    """Without an outgroup, the most divergent population is taken to be unadmixed."""
    print_header("populations", "pulses", "a distant one is sampled", "wrongly admixed", "with no anchor")
    totals = np.zeros(2, dtype=int)
    for size, pulses, is_sampled in ((6, 1, True), (6, 1, False), (9, 2, True), (9, 2, False)):
        wrong = np.zeros(2, dtype=int)
        for seed in range(FIRST_SEED, FIRST_SEED + replicates):
            history = with_pulses(random_history(size, 0.5, seed), pulses, seed)
            snps = linked_snps(history, 10, 2000, 3, seed)
            options = coalkit.InputOptions(only=history.populations[: size + is_sampled])
            settings = {"admixture": pulses, "bootstrap": 0, "options": options}
            wrong += [
                wrong_admixed(each, history)
                for each in (snps.infer(**settings), with_no_anchor(snps, **settings))
            ]
        print_row(size, pulses, "yes" if is_sampled else "no", *wrong)
        totals += wrong
    verdict(["the anchor does not help"] * bool(totals[0] >= totals[1]))


def covered(result, truth):
    """For each true inner branch that has an interval, away from the root: whether that holds its length."""
    everyone, lengths = frozenset(truth.leaf_names()), clade_lengths(truth)
    at_root = [clade for clade in lengths if everyone - clade in lengths]
    lengths = {
        side: lengths[clade] for clade in lengths.keys() - at_root for side in (clade, everyone - clade)
    }
    return [
        each.interval[0] <= lengths[clade] <= (each.interval[1] or np.inf)
        for each in result.branches
        if (clade := frozenset(each.populations)) in lengths
        and each.quartets
        and each.interval[0] is not None
    ]


@main.command()
@click.option("--fasttree", required=True)
@click.option("--replicates", default=8)
def intervals(fasttree, replicates):
    """With estimated gene trees, an interval reaches down to the length that the quartets give as written."""
    print_header("sites", "substitutions a unit", "branches", "covered", "without reaching down")
    intervals_of, totals = describing._intervals, np.zeros(2)

    def without_reach(estimate, tree, quartets, observed, run):
        return intervals_of(estimate, tree, quartets, replace(observed, have_errors=False), run)

    for sites, rate in ((300, 0.002), (1000, 0.002), (300, 0.02), (1000, 0.02)):
        both = [], []
        for seed in range(FIRST_SEED, FIRST_SEED + replicates):
            study = simulate_study(12, 1, sites, 300, 4, rate, seed)
            trees = estimate_gene_trees(fasttree, study)
            settings = {"populations": species_of(trees), "admixture": 0, "check_fit": False, "seed": 1}
            both[0].extend(covered(coalkit.infer(trees, **settings), study.species_tree))
            with mock.patch.object(describing, "_intervals", without_reach):
                both[1].extend(covered(coalkit.infer(trees, **settings), study.species_tree))
        print_row(sites, rate, len(both[0]), *(f"{np.mean(each):.2f}" for each in both))
        totals += [np.mean(each) for each in both]
    verdict(["reaching down does not help"] * bool(abs(totals[0] / 4 - 0.95) >= abs(totals[1] / 4 - 0.95)))


if __name__ == "__main__":
    main()
