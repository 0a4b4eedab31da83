"""Does the check of fit find gene flow and only that, and do outliers leave the lengths alone?"""

import logging

import click
import numpy as np

import coalkit
from harness.gene_flow import LOCI, TREE, with_gene_flow
from harness.simulated import (
    clade_lengths,
    loaded_gene_trees,
    mean_and_error,
    print_header,
    print_row,
    random_tree,
    shuffled,
)
from verification.common import full_option, simulate, verdict


def gene_flow(replicates):
    print_header("data", "misfit reported", "B and C are the closest pair")
    truth, shares = coalkit.parse_newick(TREE), []
    for name, make in {
        "gene trees, no gene flow": lambda seed: with_gene_flow(0, seed),
        "haplotypes, no gene flow": lambda seed: simulate(truth, seed, 2, LOCI, theta=10),
        "gene trees, B and C exchange 0.3 of their lineages per unit": lambda seed: with_gene_flow(0.3, seed),
        "gene trees, B and C exchange 1 per unit": lambda seed: with_gene_flow(1, seed),
    }.items():
        misfits = [
            coalkit.infer(make(seed), tree=truth, bootstrap=0, check_fit=True, seed=seed, threads=1).misfit
            for seed in range(replicates)
        ]
        shares.append(np.mean([bool(each.pairs) for each in misfits]))
        pointed = np.mean([bool(each.pairs) and each.z[1, 2] == np.nanmax(each.z) for each in misfits])
        print_row(name, f"{shares[-1]:.0%}", f"{pointed:.0%}")
    failed = {"false alarms of gene flow": max(shares[:2]) > 0.25, "gene flow was missed": shares[-1] < 0.8}
    return [name for name, has_failed in failed.items() if has_failed]


def outliers(replicates):
    print_header("20x1, height 8, 200 loci", "loci left out", "total length against the truth")
    ratios = {}
    for num_shuffled, keep in ((0, False), (6, True), (6, False)):
        left_out, ratios[num_shuffled, keep] = [], []
        for seed in range(replicates):
            truth, generator = random_tree(20, 8, seed), np.random.default_rng(seed)
            genes = coalkit.simulate_gene_trees(truth, haplotypes=1, num_loci=200, seed=seed)
            genes[:num_shuffled] = [shuffled(tree, generator) for tree in genes[:num_shuffled]]
            data = loaded_gene_trees(genes, rooted=True)
            result = coalkit.infer(data, tree=truth, bootstrap=0, keep_outliers=keep, seed=seed, threads=1)
            true_length = clade_lengths(truth)
            pairs = [
                (each.length, true_length[frozenset(each.populations)])
                for each in result.branches
                if each.length is not None
            ]
            left_out.append(len(result.outliers))
            ratios[num_shuffled, keep].append(np.divide(*np.sum(pairs, axis=0)) - 1)
        name = f"{num_shuffled} loci with shuffled leaves" + ", --keep-outliers" * keep
        print_row(
            name,
            f"{np.mean(left_out):.1f}",
            "{:+.1%} ± {:.1%}".format(*mean_and_error(ratios[num_shuffled, keep])),
        )
    return ["outliers changed the lengths"] if abs(np.mean(ratios[6, False])) > 0.1 else []


@click.command(help=__doc__)
@full_option
def main(full):
    logging.disable(logging.WARNING)
    failures = gene_flow(30 if full else 8)
    print()
    verdict(failures + outliers(12 if full else 4))


if __name__ == "__main__":
    main()
