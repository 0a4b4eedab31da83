"""Posterior means of `coalkit demography` beside BEAST's.

    python -m verification.demography_beast --reference FOLDER
    python -m verification.demography_beast --alignments FOLDER [--only CASE] [--keep FOLDER]

The first compares with stored runs (posteriors.json and its alignments). The second runs BEAST 1.10 on
rsv2.nex with its dates, and on hcv_egypt_1993.nexus with a skygrid and with growth. Every mean must be
within four combined standard errors.
"""

import argparse
import json
import math
import sys
from pathlib import Path

import numpy as np

from coalkit import estimate_demography
from coalkit.analyses.demography.mcmc.diagnostics import summarise
from coalkit.analyses.demography.result import Demography
from coalkit.arrays import Floats
from harness.beast import GROWTH_PRIOR, THETA_PRIOR, BeastModel, beast_xml, real_cases, run_beast

MOST_ERRORS = 4
STATES = {"rsv2": 6_000_000, "hcv-skygrid": 4_000_000, "hcv-growth": 2_000_000}


def compare(case: str, ours: Demography, theirs: dict[str, tuple[float, float]]) -> bool:
    """Print a row for each quantity that both report. `theirs` holds means and their errors."""
    agrees = ours.converged
    for name in filter(theirs.__contains__, ours.columns()):
        summary, (mean, error) = summarise(ours.draws(name)), theirs[name]
        gap = (summary.mean - mean) / math.hypot(summary.mcse, error)
        agrees &= abs(gap) <= MOST_ERRORS
        cells = f"{summary.mean:.6g} ± {summary.mcse:.2g} | {mean:.6g} ± {error:.2g} | {gap:+.1f}"
        print(f"| {case} | {name} | {cells} |", flush=True)
    return agrees


def against_stored(folder: Path, ess: int, seed: int) -> bool:
    agrees = True
    for case, stored in json.loads((folder / "posteriors.json").read_text())["cases"].items():
        growing = "growth" in stored["priors"]
        ours = estimate_demography(
            folder / stored["alignment"],
            model="exponential" if growing else "constant",
            theta_prior=THETA_PRIOR,
            growth_prior=GROWTH_PRIOR if growing else None,
            ess=ess,
            seed=seed,
            threads=1,
        )
        theirs = {name: (values["mean"], values["mcse_mean"]) for name, values in stored["posterior"].items()}
        agrees &= compare(case, ours, theirs)
    return agrees


def beast_draws(model: BeastModel, name: str, states: int, options: argparse.Namespace) -> dict[str, Floats]:
    kept = options.keep and options.keep / f"{name}-{states}-{options.seed}.npz"
    if kept and kept.exists():
        return dict(np.load(kept))
    draws, _ = run_beast(options.beast, beast_xml(model, states), options.seed)
    if kept:
        kept.parent.mkdir(parents=True, exist_ok=True)
        np.savez(kept, **draws)
    return draws


def against_fresh(options: argparse.Namespace, scale: int) -> bool:
    agrees = True
    for name, case in real_cases(options.alignments).items():
        if options.only in (None, name):
            draws = beast_draws(case.model, name, STATES[name] * scale, options)
            ours = estimate_demography(
                case.path, **case.options, ess=1000 * scale, seed=options.seed, threads=1
            )
            theirs = {column: summarise(values) for column, values in draws.items()}
            agrees &= compare(name, ours, {column: (each.mean, each.mcse) for column, each in theirs.items()})
    return agrees


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--reference", type=Path, help="folder with posteriors.json")
    parser.add_argument("--alignments", type=Path, help="folder with the two real alignments")
    parser.add_argument("--only", choices=STATES)
    parser.add_argument("--keep", type=Path, help="keep BEAST's draws here, and use any that are")
    parser.add_argument("--beast", default="beast-mcmc")
    parser.add_argument("--full", action="store_true", help="five times as long")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if not (options.reference or options.alignments):
        parser.error("give --reference or --alignments")
    scale, agrees = 5 if options.full else 1, True
    print("| Alignment | Quantity | coalkit | BEAST | Gap, in combined errors |\n|---|---|---|---|---|")
    if options.reference:
        agrees &= against_stored(options.reference, 4000 * scale, options.seed)
    if options.alignments:
        agrees &= against_fresh(options, scale)
    print("\nPASS" if agrees else "\nFAIL")
    sys.exit(not agrees)


if __name__ == "__main__":
    main()
