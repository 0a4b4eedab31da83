"""The published test of bootstrap-MCMC, repeated for both methods.

    python -m verification.demography_paper [--replicates N] [--trees N] [--full]

70, 140 and 210 sequences of 1,000 sites, with Theta 0.15, constant or growing, under uniform priors.
The exact method's intervals must hold the truth as often as they claim, every run must converge, and the
bootstrap method must show its known bias: a higher Theta under growth.
"""

import argparse
import logging
import sys

import numpy as np
from scipy import stats

from coalkit import estimate_demography
from coalkit.analyses.demography.result import Demography
from harness.alignments import PAPER_GROWTH, PAPER_THETA, simulate

SIZES = (70, 140, 210)
METHODS = ("exact", "bootstrap")
TRUTH = {"theta": PAPER_THETA, "growth": PAPER_GROWTH}
FALSE_ALARM = 0.002


def analyse(rng: np.random.Generator, sequences: int, growing: bool, trees: int) -> dict[str, Demography]:
    alignment = simulate(rng, sequences, 1000, PAPER_THETA, PAPER_GROWTH * growing).alignment
    return {
        method: estimate_demography(
            alignment,
            model="exponential" if growing else "constant",
            method=method,
            theta_prior="uniform:0,10",
            growth_prior="uniform:0,5000" if growing else None,
            chains=trees if method == "bootstrap" else None,
            skip_checks="all",
            ess=300,
            seed=int(rng.integers(2**31)),
            threads=1,
        )
        for method in METHODS
    }


def means(runs: list[dict[str, Demography]], method: str, name: str) -> np.ndarray:
    return np.array([run[method].parameters[name].mean for run in runs])


def covered(runs: list[dict[str, Demography]], method: str, name: str) -> int:
    intervals = (run[method].parameters[name].hpd for run in runs)
    return sum(low <= TRUTH[name] <= high for low, high in intervals)


def print_row(label: str, runs: list[dict[str, Demography]], name: str) -> None:
    cells = [f"{means(runs, m, name).mean():.4g} | {covered(runs, m, name)} of {len(runs)}" for m in METHODS]
    excess = np.mean(means(runs, "bootstrap", name) / means(runs, "exact", name) - 1)
    print(f"| {label} | {name} | {TRUTH[name]:.4g} | {' | '.join(cells)} | {excess:+.1%} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--replicates", type=int, default=2, help="of each size and history")
    parser.add_argument("--trees", type=int, default=10, help="for the bootstrap method")
    parser.add_argument("--full", action="store_true", help="as published: 10 replicates and 100 trees")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    logging.getLogger("coalkit").setLevel(logging.ERROR)
    replicates, trees = (10, 100) if options.full else (options.replicates, options.trees)
    print("| History | Sequences | Parameter | Truth | Exact | In HPD | Bootstrap | In HPD | Excess |")
    print("|---" * 9 + "|")
    passed = True
    for growing, history in enumerate(("constant", "growing")):
        names, everything = list(TRUTH)[: 1 + growing], []
        for size in SIZES:
            seeds = ([options.seed, growing, size, replicate] for replicate in range(replicates))
            runs = [analyse(np.random.default_rng(seed), size, bool(growing), trees) for seed in seeds]
            everything += runs
            for name in names:
                print_row(f"{history} | {size}", runs, name)
        for name in names:
            print_row(f"{history} | all", everything, name)
            passed &= stats.binom.cdf(covered(everything, "exact", name), len(everything), 0.95) > FALSE_ALARM
        passed &= all(result.converged for run in everything for result in run.values())
        if growing:
            ratios = np.log(means(everything, "bootstrap", "theta") / means(everything, "exact", "theta"))
            passed &= stats.ttest_1samp(ratios, 0, alternative="greater").pvalue < 0.01
    print("\nPASS" if passed else "\nFAIL")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
