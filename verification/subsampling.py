"""What subsampling haplotypes and dissolving large polytomies cost in accuracy, and save in time."""

import time

import click
import numpy as np

import coalkit
from harness.simulated import clade_lengths, mean_and_error, print_header, print_row, random_tree
from verification.common import full_option, simulate, verdict

POPULATIONS, HAPLOTYPES, HEIGHT, LOCI, THETA = 4, 40, 0.1, 30, 10
CHOICES = {
    "all 40 haplotypes, polytomies of up to 8 clades": {"max_haplotypes": 40, "max_polytomy": 8},
    "all 40 haplotypes": {"max_haplotypes": 40},
    "default: subsamples of 25": {},
    "subsamples of 10, the default for 10 populations": {"max_haplotypes": 10},
    "subsamples of 4, the default for 25 or more": {"max_haplotypes": 4},
}


@click.command(help=__doc__)
@full_option
def main(full):
    squared, seconds = {name: [] for name in CHOICES}, dict.fromkeys(CHOICES, 0.0)
    replicates = 12 if full else 3
    for seed in range(replicates):
        truth = random_tree(POPULATIONS, HEIGHT, seed)
        data, true_length = simulate(truth, seed, HAPLOTYPES, LOCI, THETA), clade_lengths(truth)
        for name, options in CHOICES.items():
            started = time.process_time()
            result = coalkit.infer(data, tree=truth, bootstrap=0, seed=seed, threads=1, **options)
            seconds[name] += (time.process_time() - started) / replicates
            errors = [
                branch.length - true_length[frozenset(branch.populations)] for branch in result.branches
            ]
            squared[name].append(np.mean(np.square(errors)))
    print_header("gene trees from", "error of a length (rms)", "CPU seconds")
    error = {}
    for name in CHOICES:
        mean, its_error = mean_and_error(squared[name])
        error[name] = np.sqrt(mean)
        print_row(name, f"{error[name]:.4f} ± {its_error / 2 / error[name]:.4f}", f"{seconds[name]:.1f}")
    whole, _, default, *_ = error.values()
    verdict(
        [] if default < 1.5 * whole else ["the default's error is over 1.5 times that of the whole sample"]
    )


if __name__ == "__main__":
    main()
