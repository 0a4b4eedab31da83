"""Simulation-based calibration (Talts et al. 2018) of the exact method.

    python -m verification.demography_calibration [--full] [--only SCENARIO]

Parameters are drawn from the prior, and an alignment from msprime. If the posterior is right, the share of
its draws that lie below the truth is uniform over replicates. Invariant alignments are drawn again,
which selects on the data alone and so leaves that property intact.
"""

import argparse
import logging
import math
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from coalkit import estimate_demography
from coalkit.analyses.demography.model.priors import SPREAD_SCALE, SPREAD_SHAPE
from coalkit.formats.alignments.alignment import Alignment
from harness.alignments import simulate

SEQUENCES, SITES = 10, 400
LOW_THETA, HIGH_THETA, HIGH_GROWTH = 0.005, 0.5, 100.0
# For all the tests together.
FALSE_ALARM = 0.01

Rng = np.random.Generator
# The alignments, the options that state the priors which they were drawn from, and the truth by name.
Replicate = tuple[list[Alignment], dict[str, Any], dict[str, float]]


def draw_theta(rng: Rng, high: float = HIGH_THETA) -> float:
    return math.exp(rng.uniform(math.log(LOW_THETA), math.log(high)))


def undated(rng: Rng, growing: bool = False, messy: bool = False) -> Replicate:
    theta, growth = draw_theta(rng), rng.uniform(0, HIGH_GROWTH) if growing else 0.0
    shape = rng.lognormal(-0.5, 0.7) if messy else None
    simulation = simulate(rng, SEQUENCES, SITES, theta, growth, rng.lognormal(1, 1.25), shape)
    options: dict[str, Any] = (
        {"model": "exponential", "growth_prior": f"uniform:0,{HIGH_GROWTH}"} if growing else {}
    )
    if messy:
        letters = simulation.alignment.letters
        letters[1:][rng.random(letters[1:].shape) < 0.2] = ord("-")
        options |= {"rate_categories": 4, "shape_prior": "lognormal:-0.5,0.7"}
    return [simulation.alignment], options, simulation.truth


def dated(rng: Rng, skygrid: bool = False) -> Replicate:
    rate, ages = rng.lognormal(-6.5, 0.7), np.append(0, rng.uniform(0, 20, SEQUENCES - 1))
    # A skygrid's steps would take a larger Theta to saturated sequences, on which chains are very slow.
    high = HIGH_THETA / 10 if skygrid else HIGH_THETA
    truth = {"theta": draw_theta(rng, high), "clock_rate": rate, "kappa": rng.lognormal(1, 1.25)}
    truth["size"], changes = truth["theta"] / rate, []
    options: dict[str, Any] = {"clock_rate_prior": "lognormal:-6.5,0.7", "date_format": "age"}
    options["theta_prior"] = f"loguniform:{LOW_THETA},{high}"
    if skygrid:
        points, truth["precision"] = [3, 8, 15, 30, 60], rng.lognormal(1, 0.7)
        logs = np.cumsum([math.log(truth["size"]), *rng.normal(0, truth["precision"] ** -0.5, len(points))])
        truth |= {f"log_size{cell}": value for cell, value in enumerate(logs, 1)}
        changes = list(zip(points, np.exp(logs[1:]), strict=True))
        options |= {"model": "skygrid", "grid_points": points, "precision_prior": "lognormal:1,0.7"}
    else:
        truth["growth_rate"] = rng.uniform(0, 0.2)
        options |= {"model": "exponential", "growth_rate_prior": "uniform:0,0.2"}
    history = truth["size"], truth.get("growth_rate", 0.0), truth["kappa"]
    simulation = simulate(rng, SEQUENCES, SITES, *history, ages=ages, changes=changes, rate=rate)
    truth |= {
        "root_age": simulation.truth["root_height"],
        "tree_length": simulation.truth["tree_length"] * rate,
    }
    options["dates"] = dict(zip(simulation.alignment.names, ages, strict=True))
    return [simulation.alignment], options, truth


def several_loci(rng: Rng) -> Replicate:
    inheritance, alignments = [1, 0.75, 0.25], []
    rates = np.exp(rng.normal(0, math.sqrt(SPREAD_SCALE / rng.gamma(SPREAD_SHAPE)), len(inheritance)))
    truth = {"theta": draw_theta(rng), "growth": rng.uniform(0, HIGH_GROWTH)}
    for locus, (share, rate) in enumerate(zip(inheritance, rates / rates.mean(), strict=True), 1):
        history = truth["theta"] * share, truth["growth"], rng.lognormal(1, 1.25)
        simulation = simulate(rng, SEQUENCES, SITES, *history, rate=rate)
        alignments.append(simulation.alignment)
        truth |= {f"{name}.{locus}": simulation.truth[name] for name in ("root_height", "kappa")}
        truth[f"locus_rate.{locus}"] = rate
    options = {"model": "exponential", "growth_prior": f"uniform:0,{HIGH_GROWTH}", "inheritance": inheritance}
    return alignments, options, truth


SCENARIOS: dict[str, Callable[[Rng], Replicate]] = {
    "constant": undated,
    "growth": partial(undated, growing=True),
    "growth, gamma rates, gaps": partial(undated, growing=True, messy=True),
    "dates, growth": dated,
    "dates, skygrid": partial(dated, skygrid=True),
    "three loci, growth": several_loci,
}


def quantiles_of_truth(rng: Rng, draw: Callable[[Rng], Replicate]) -> dict[str, float]:
    while True:
        alignments, options, truth = draw(rng)
        if any(((each.letters != each.letters[0]) & (each.letters != ord("-"))).any() for each in alignments):
            break
    result = estimate_demography(
        alignments,
        **{"theta_prior": f"loguniform:{LOW_THETA},{HIGH_THETA}"} | options,
        # A run that is cut short still counts, since leaving it out could hide a fault.
        time_limit=5,
        skip_checks="all",
        ess=200,
        seed=int(rng.integers(2**31)),
        threads=1,
    )
    return {
        name: float(np.mean(draws < truth[name])) for name, draws in result.columns().items() if name in truth
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--full", action="store_true", help="2,000 replicates of each scenario, not 200")
    parser.add_argument("--only", choices=SCENARIOS)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    # With truths drawn up to a prior's bounds, many posteriors rightly press against them.
    logging.getLogger("coalkit").setLevel(logging.ERROR)
    replicates, chances = 2000 if options.full else 200, []
    print("| Scenario | Quantity | Truth in the central 95% | p, for uniform quantiles |\n|---|---|---|---|")
    for number, (scenario, draw) in enumerate(SCENARIOS.items()):
        if options.only not in (None, scenario):
            continue
        rng = np.random.default_rng([options.seed, number])
        found = [quantiles_of_truth(rng, draw) for _ in range(replicates)]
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
