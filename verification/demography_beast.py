"""Posterior means of `coalkit demography` beside BEAST's.

    python -m verification.demography_beast --reference FOLDER
    python -m verification.demography_beast --alignment hcv_egypt_1993.nexus --beast beast-mcmc

The first compares with stored runs (posteriors.json and its alignments). The second runs BEAST 1.10 on any
alignment, with exponential growth and four gamma rates. Every mean must be within four combined errors.
"""

import argparse
import json
import math
import sys
import time
from pathlib import Path

from coalkit import estimate_demography
from coalkit.demography.diagnostics import summarise
from coalkit.demography.result import Demography
from coalkit.formats.alignment import read_alignment
from harness.beast import GROWTH_PRIOR, THETA_PRIOR, beast_xml, run_beast

MOST_ERRORS = 4


def compare(case: str, ours: Demography, theirs: dict[str, tuple[float, float]]) -> bool:
    """Print a row for each quantity. `theirs` holds means and their errors."""
    agrees = ours.converged
    for name in (*ours.parameters, "tree_length", "log_likelihood"):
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


def against_fresh(path: Path, beast: str, ess: int, states: int, seed: int) -> bool:
    alignment, started = read_alignment(path), time.process_time()
    ours = estimate_demography(
        alignment,
        model="exponential",
        rate_categories=4,
        theta_prior=THETA_PRIOR,
        growth_prior=GROWTH_PRIOR,
        ess=ess,
        seed=seed,
        threads=1,
    )
    our_seconds = time.process_time() - started
    xml = beast_xml(alignment, list(ours.alignment.base_frequencies.values()), states)
    draws, their_seconds = run_beast(beast, xml, seed)
    theirs = {name: summarise(draws[name]) for name in (*ours.parameters, "tree_length", "log_likelihood")}
    agrees = compare(
        path.stem, ours, {name: (summary.mean, summary.mcse) for name, summary in theirs.items()}
    )
    print()
    for program, summaries, seconds in (
        ("coalkit", ours.parameters, our_seconds),
        ("BEAST", theirs, their_seconds),
    ):
        least = min(summaries[name].ess for name in ours.parameters)
        print(f"{program}: least ESS {least:.0f} in {seconds:.0f} CPU seconds")
    return agrees


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--reference", type=Path, help="folder with posteriors.json")
    parser.add_argument("--alignment", type=Path, help="run BEAST on this")
    parser.add_argument("--beast", default="beast-mcmc")
    parser.add_argument("--full", action="store_true", help="five times as long")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if not (options.reference or options.alignment):
        parser.error("give --reference or --alignment")
    scale, agrees = 5 if options.full else 1, True
    print("| Alignment | Quantity | coalkit | BEAST | Gap, in combined errors |\n|---|---|---|---|---|")
    if options.reference:
        agrees &= against_stored(options.reference, 4000 * scale, options.seed)
    if options.alignment:
        agrees &= against_fresh(
            options.alignment, options.beast, 1000 * scale, 2_000_000 * scale, options.seed
        )
    print("\nPASS" if agrees else "\nFAIL")
    sys.exit(not agrees)


if __name__ == "__main__":
    main()
