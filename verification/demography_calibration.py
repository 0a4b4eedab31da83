"""Simulation-based calibration (Talts et al. 2018) of the exact method.

    python -m verification.demography_calibration [--full]

Parameters are drawn from the prior, and an alignment from msprime. If the posterior is right, the share of
its draws that lie below the truth is uniform over replicates. Invariant alignments are drawn again,
which selects on the data alone and so leaves that property intact.
"""

import argparse
import logging
import math
import sys

import numpy as np
from scipy import stats

from coalkit import estimate_demography
from harness.alignments import simulate

SEQUENCES, SITES = 10, 400
LOW_THETA, HIGH_THETA, HIGH_GROWTH = 0.005, 0.5, 100.0
# For all the tests together.
FALSE_ALARM = 0.01
SCENARIOS = {"constant": (False, False), "growth": (True, False), "growth, gamma rates, gaps": (True, True)}


def quantiles_of_truth(rng: np.random.Generator, growing: bool, messy: bool) -> dict[str, float]:
    while True:
        theta = math.exp(rng.uniform(math.log(LOW_THETA), math.log(HIGH_THETA)))
        growth = rng.uniform(0, HIGH_GROWTH) if growing else 0.0
        shape = rng.lognormal(-0.5, 0.7) if messy else None
        simulation = simulate(rng, SEQUENCES, SITES, theta, growth, rng.lognormal(1, 1.25), shape)
        letters = simulation.alignment.letters
        if messy:
            letters[1:][rng.random(letters[1:].shape) < 0.2] = ord("-")
        if ((letters != letters[0]) & (letters != ord("-"))).any():
            break
    result = estimate_demography(
        simulation.alignment,
        model="exponential" if growing else "constant",
        rate_categories=4 if messy else 1,
        theta_prior=f"loguniform:{LOW_THETA},{HIGH_THETA}",
        growth_prior=f"uniform:0,{HIGH_GROWTH}" if growing else None,
        shape_prior="lognormal:-0.5,0.7" if messy else None,
        ess=200,
        seed=int(rng.integers(2**31)),
        threads=1,
    )
    names = (*result.parameters, "tree_length")
    return {name: float(np.mean(result.draws(name) < simulation.truth[name])) for name in names}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--full", action="store_true", help="2,000 replicates of each scenario, not 200")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    # With truths drawn up to a prior's bounds, many posteriors rightly press against them.
    logging.getLogger("coalkit").setLevel(logging.ERROR)
    replicates, chances = 2000 if options.full else 200, []
    print("| Scenario | Quantity | Truth in the central 95% | p, for uniform quantiles |\n|---|---|---|---|")
    for number, (scenario, settings) in enumerate(SCENARIOS.items()):
        rng = np.random.default_rng([options.seed, number])
        found = [quantiles_of_truth(rng, *settings) for _ in range(replicates)]
        for name in found[0]:
            quantiles = np.array([replicate[name] for replicate in found])
            inside = int(np.sum(abs(quantiles - 0.5) < 0.475))
            uniform = stats.kstest(quantiles, "uniform").pvalue
            chances += [uniform, stats.binomtest(inside, replicates, 0.95).pvalue]
            print(f"| {scenario} | {name} | {inside} of {replicates} | {uniform:.2f} |", flush=True)
    passed = min(chances) > FALSE_ALARM / len(chances)
    print(f"\n{'PASS' if passed else 'FAIL'}: the least of {len(chances)} p-values is {min(chances):.3g}")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
