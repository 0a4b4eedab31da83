"""Whether the pairwise method's lengths are unbiased, its intervals cover, and its support can be trusted.

python -m verification.pairwise [--full]
"""

import argparse
import logging
import sys
import tempfile
from pathlib import Path

import numpy as np

import coalkit
from coalkit.data.loading import load_loci
from harness.simulated import clade_lengths, loaded_haplotypes, missed_clades, random_tree

# Populations, lineages of each, loci, the tree's height, and theta for haplotypes.
DESIGNS = (
    (6, 8, 100, 0.1, None),
    (6, 8, 100, 0.6, None),
    (6, 4, 200, 2.5, None),
    (4, 40, 60, 0.3, None),
    (4, 10, 200, 0.1, 3),
    (4, 10, 200, 0.6, 3),
)


def simulate(truth, lineages, num_loci, theta, seed):
    if theta:
        loci = coalkit.simulate_haplotypes(
            truth, haplotypes=lineages, num_loci=num_loci, theta=theta, seed=seed
        )
        return loaded_haplotypes(loci, truth)
    trees = coalkit.simulate_gene_trees(truth, haplotypes=lineages, num_loci=num_loci, seed=seed)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "genes.nwk"
        path.write_text("\n".join(map(coalkit.format_newick, trees)))
        return load_loci(path, coalkit.InputOptions(rooted=False))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    replicates = 40 if parser.parse_args().full else 10
    logging.disable(logging.WARNING)
    print("| design | missed clades | length / truth | uncorrected | coverage | true of support >= 0.95 |")
    print("|---|---|---|---|---|---|")
    all_covered, all_sure = [], []
    for populations, lineages, num_loci, height, theta in DESIGNS:
        missed, lengths, covered, sure = [], [], [], []
        for seed in range(replicates):
            truth = random_tree(populations, height, seed)
            true_length = clade_lengths(truth)
            data = simulate(truth, lineages, num_loci, theta, seed)
            result = coalkit.infer(data, method="pairwise", bootstrap=200, seed=seed)
            missed.append(missed_clades(result.tree, truth))
            for branch in result.branches:
                length = true_length.get(frozenset(branch.populations))
                if (branch.support or 0) >= 0.95:
                    sure.append(length is not None)
                if length is not None and branch.length is not None:
                    lengths.append((branch.length, branch.uncorrected_length, length))
                    covered.append(branch.interval[0] <= length <= branch.interval[1])
        corrected, uncorrected, total = np.sum(lengths, axis=0)
        data_kind = "haplotypes" if theta else "unrooted gene trees"
        print(
            f"| {populations}x{lineages}, {num_loci} {data_kind}, height {height} | {np.mean(missed):.2f} "
            f"| {corrected / total:.3f} | {uncorrected / total:.3f} | {np.mean(covered):.2f} "
            f"| {sum(sure)} of {len(sure)} |",
            flush=True,
        )
        all_covered += covered
        all_sure += sure
    passed = 0.9 <= np.mean(all_covered) <= 0.98 and np.mean(all_sure) >= 0.95
    print(
        f"\n{'PASS' if passed else 'FAIL'}: intervals cover {np.mean(all_covered):.3f} "
        f"(wanted 0.90 to 0.98); {np.mean(all_sure):.3f} of well supported clades are true (wanted 0.95)"
    )
    sys.exit(not passed)


if __name__ == "__main__":
    main()
