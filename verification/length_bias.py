"""Is the total length from haplotypes within 6% of the truth at theta 5 and 20, with ancestors unknown?"""

import click
import numpy as np

import coalkit
from harness.simulated import clade_lengths, mean_and_error, print_header, print_row
from verification.common import full_option, simulate, verdict

TRUTH = coalkit.parse_newick("(((A:0.2,B:0.2):0.2,C:0.4):0.1,D:0.5);")
TOLERANCE = 0.06


@click.command(help=__doc__)
@full_option
def main(full):
    print_header(
        "haplotypes",
        "theta",
        "loci x replicates",
        "total, uncorrected",
        "total",
        "bias of single branches",
        "their error (rms)",
    )
    true_length, failures = clade_lengths(TRUTH), []
    total = sum(true_length.values())
    for lineages, loci, replicates in ((2, 1000, 12 if full else 4), (10, 300, 6 if full else 2)):
        for theta in (20, 5, 1):
            raw, corrected = np.zeros((2, replicates, len(true_length)))
            for seed in range(replicates):
                data = simulate(TRUTH, seed, lineages, loci, theta)
                branches = coalkit.infer(data, tree=TRUTH, bootstrap=0, seed=seed, threads=1).branches
                by_clade = {frozenset(branch.populations): branch for branch in branches}
                raw[seed] = [by_clade[clade].uncorrected_length for clade in true_length]
                corrected[seed] = [by_clade[clade].length for clade in true_length]
            (bias, error), relative = (
                mean_and_error(corrected.sum(axis=1) / total - 1),
                corrected / list(true_length.values()) - 1,
            )
            print_row(
                lineages,
                theta,
                f"{loci} x {replicates}",
                f"{raw.sum(axis=1).mean() / total - 1:+.1%}",
                f"{bias:+.1%} ± {error:.1%}",
                f"{relative.mean(axis=0).min():+.0%} to {relative.mean(axis=0).max():+.0%}",
                f"{np.sqrt((relative**2).mean()):.0%}",
            )
            if theta > 1 and abs(bias) > TOLERANCE:
                failures.append(f"{bias:+.1%} with {lineages} haplotypes at theta {theta}")
    verdict(failures)


if __name__ == "__main__":
    main()
