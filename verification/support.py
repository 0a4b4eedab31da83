"""Support must mean what it says, for every kind of evidence and for trees of 5, 20 and 50 populations.

python -m verification.support [--full] [--data FOLDER]
"""

import itertools
import logging
import math
from pathlib import Path

import click
import numpy as np
from scipy import stats

import coalkit
from harness.genotypes import linked_snps, random_history, with_pulses
from harness.simulated import clade_lengths, loaded_gene_trees, print_row, splits, sure_clades
from verification.common import full_option, verdict

SURE = 0.95
NEAR_TIE = 1.0
REAL = {
    "birds": ("gene_trees/birds.gene.tre.gz", {"outgroup": ["STRCA", "TINMA"]}),
    "1kp": (
        "gene_trees/1kp.gene.tre.gz",
        {
            "outgroup": [
                "Nephroselmis_pyriformis",
                "Monomastix_opisthostigma",
                "Pyramimonas_parkeae",
                "Uronema_sp",
            ]
        },
    ),
    "jays": (
        "snps/scrub_jays/jays.vcf.gz",
        {"outgroup": "Outgroup", "populations": "snps/scrub_jays/samples.sets"},
    ),
}


def runner(kind, populations, seed):
    """The true tree, and a function that infers it under a seed."""
    history = random_history(
        populations, 0.1 * math.log(populations) * (6 if kind == "gene trees" else 1), seed
    )
    if kind == "gene trees":
        genes = loaded_gene_trees(
            coalkit.simulate_gene_trees(history.tree, haplotypes=2, num_loci=80, seed=seed)
        )
        return history.tree, lambda seed: coalkit.infer(genes, seed=seed, threads=1)
    if kind == "gene flow":
        history = with_pulses(history, 1, seed)
    snps = linked_snps(
        history, 2 if kind == "haplotypes" else 6, 80 if kind == "haplotypes" else 300, 10, seed
    )
    settings = {"evidence": "haplotypes" if kind == "haplotypes" else "frequencies", "admixture": 0}
    return history.tree, lambda seed: snps.infer(True, seed=seed, **settings)


def by_split(result):
    everyone, found = frozenset(result.populations), {}
    for branch in result.branches:
        split = frozenset((side := frozenset(branch.populations), everyone - side))
        if branch.support is not None and split in splits(result.tree):
            found[split] = max(found.get(split, 0), branch.support)
    return found


def movements(one, other):
    """Of the supports that two results share; and the number of sure splits that either lacks."""
    first, second = by_split(one), by_split(other)
    lost = sum(
        support >= SURE and split not in splits(result.tree)
        for supports, result in ((first, other), (second, one))
        for split, support in supports.items()
    )
    return [abs(first[split] - second[split]) for split in first.keys() & second.keys()], lost


def contradictions(result):
    """Sure splits that a near tie lacks, or whose interval starts at 0."""
    ties = [
        splits(coalkit.parse_newick(each.tree)) for each in result.best_trees if each.difference > -NEAR_TIE
    ]
    tied = sum(
        support >= SURE and any(split not in each for each in ties)
        for split, support in by_split(result).items()
    )
    return tied + sum(
        (each.support or 0) >= 0.99 and each.interval[0] == 0 and result.root != "unidentified"
        for each in result.branches
    )


def too_many(failures, cases, rate):
    return bool(cases) and stats.binomtest(int(failures), cases, rate, alternative="greater").pvalue < 0.02


def judge_seeds(name, moves, lost, failures):
    if too_many(np.sum(np.array(moves) >= 0.1), len(moves), 0.05) or max(moves, default=0) > 0.2 or lost:
        failures.append(f"{name} differ between seeds")
    return (
        f"{np.mean(np.array(moves) < 0.1):.0%} of {len(moves)}" if moves else "",
        f"{max(moves, default=0):.2f}",
        lost,
    )


@click.command(help=__doc__)
@full_option
@click.option(
    "--data", type=click.Path(exists=True, path_type=Path), help="Also compare seeds on the public data."
)
@click.option("--only", default="", help="Simulate only the kinds of data whose names hold this.")
def main(full, data, only):
    logging.disable(logging.WARNING)
    failures = []
    print_row(
        "data",
        "sure splits true",
        "sure roots right",
        "contradictions",
        "moved under 0.1",
        "most",
        "sure but lost",
    )
    kinds = [kind for kind in ("frequencies", "gene flow", "haplotypes", "gene trees") if only in kind]
    for kind, (populations, replicates) in itertools.product(
        kinds, ((5, 30), (20, 6), (50, 2)) if full else ((5, 6),)
    ):
        true, roots, moves, lost, clashes, name = [], [], [], 0, 0, f"{kind}, {populations} populations"
        for seed in range(3000, 3000 + replicates):
            truth, infer = runner(kind, populations, seed)
            result, again = infer(1), infer(2)
            # A tree that ignores gene flow has no true splits to be judged by, but it has a true root.
            true += sure_clades(result, truth) * (kind != "gene flow")
            if (result.root_support or 0) >= SURE:
                roots.append(max(clade_lengths(result.tree), key=len) in clade_lengths(truth))
            moved, missing = movements(result, again)
            moves, lost, clashes = moves + moved, lost + missing, clashes + contradictions(result)
        cells = (f"{sum(each)} of {len(each)}" for each in (true, roots))
        print_row(name, *cells, clashes, *judge_seeds(name, moves, lost, failures))
        if clashes or any(too_many(len(each) - sum(each), len(each), 1 - SURE) for each in (true, roots)):
            failures.append(f"{name} are overconfident")
    for name, (path, settings) in REAL.items() if data else ():
        settings = {key: data / value if key == "populations" else value for key, value in settings.items()}
        one, other = (coalkit.infer(data / path, seed=seed, **settings) for seed in (1, 2))
        print_row(
            name, "", "", clashes := contradictions(one), *judge_seeds(name, *movements(one, other), failures)
        )
        failures += [f"{name} are overconfident"] * bool(clashes)
    verdict(failures)


if __name__ == "__main__":
    main()
