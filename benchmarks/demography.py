"""Speed and memory of `coalkit demography`, beside BEAST 1.10.

    python -m benchmarks.demography --reference FOLDER --alignments FOLDER [--only CASE...] [--longer N]

The first folder holds const70 as .fasta and as BEAST's .xml, and the second rsv2.nex and
hcv_egypt_1993.nexus. Both programs are timed as whole processes on one thread, with start-up, checks and
burn-in, and their ESS comes from the same estimator. The default cases take about five minutes.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from coalkit.analyses.demography.mcmc.diagnostics import summarise
from harness.alignments import simulate
from harness.beast import GROWTH_PRIOR, THETA_PRIOR, beast_xml, real_cases, run_beast

# The target ratio, the length of BEAST's chain, and the ESS that coalkit runs to.
CASES = {
    "rsv2": (30, 1_000_000, 8000),
    "hcv-skygrid": (30, 1_000_000, 1000),
    "hcv-growth": (30, 700_000, 2000),
    "const70": (50, 700_000, 15_000),
    "growth70": (50, 2_000_000, 15_000),
    "const12": (50, 3_000_000, 200_000),
}
DEFAULT_CASES = ("rsv2", "hcv-skygrid", "hcv-growth", "const70", "outbreak")
OUTBREAK_MINUTES, OUTBREAK_GB = 20, 4


@dataclass(frozen=True)
class Timing:
    result: dict[str, Any]
    cpu: float
    wall: float
    gigabytes: float

    @property
    def ess(self) -> dict[str, float]:
        cells = {
            f"log_size{number}": cell for number, cell in enumerate(self.result.get("size_history", ()), 1)
        }
        return {
            name: each["ess"] for name, each in (self.result["parameters"] | cells).items() if each["ess"]
        }


def run_coalkit(alignment: Path, **options: Any) -> Timing:
    """`options` are those of `estimate_demography`."""
    command = [
        sys.executable,
        "-c",
        "from coalkit.cli.main import main; main()",
        "demography",
        str(alignment),
    ]
    for name, value in ({"threads": 1, "seed": 1} | options).items():
        text = ",".join(map(str, value)) if isinstance(value, list) else value
        command.append(f"--{name.replace('_', '-')}={text}")
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen([*command, "--json"], stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        if status:
            sys.exit(f"failed: {' '.join(command)}")
        output.seek(0)
        result = json.load(output)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Timing(result, usage.ru_utime + usage.ru_stime, wall, peak / 1e9)


def slowest(ess: dict[str, float], seconds: float) -> tuple[float, str]:
    """ESS per CPU-second, and a cell that also names the parameter."""
    if stuck := [name for name in ess if np.isnan(ess[name])]:
        sys.exit(f"{stuck[0]} never moved, so the run cannot be compared")
    name = min(ess, key=ess.__getitem__)
    return ess[name] / seconds, f"{ess[name] / seconds:,.1f} ({name}: {ess[name]:,.0f} in {seconds:.0f} s)"


def beside_beast(case: str, options: argparse.Namespace) -> None:
    target, states, ess = CASES[case]
    states, ess = states * options.longer, ess * options.longer
    if real := real_cases(options.alignments).get(case):
        ours, xml = run_coalkit(real.path, **real.options, ess=ess), beast_xml(real.model, states)
    else:
        growth = {"model": "exponential", "growth_prior": GROWTH_PRIOR} if case.startswith("growth") else {}
        ours = run_coalkit(options.reference / f"{case}.fasta", theta_prior=THETA_PRIOR, **growth, ess=ess)
        stored = (options.reference / f"{case}.xml").read_text()
        xml = re.sub(r'chainLength="\d+"', f'chainLength="{states}"', stored)
    draws, seconds = run_beast(options.beast, xml, seed=11)
    our_rate, our_cell = slowest(ours.ess, ours.cpu)
    their_rate, their_cell = slowest(
        {name: summarise(draws[name]).ess for name in ours.ess if name in draws}, seconds
    )
    verdict = "met" if ours.result["converged"] and our_rate >= target * their_rate else "MISSED"
    print(
        f"| {case} | {our_cell} | {their_cell} | {our_rate / their_rate:.0f} | {target}: {verdict} |",
        flush=True,
    )


def write_outbreak(folder: Path) -> Path:
    """2,000 genomes of 10 kb, sampled over two years from an epidemic that grew and then levelled off."""
    rng = np.random.default_rng(1)
    ages = rng.uniform(0, 2, 2000)
    changes = [(age, 5 * np.exp(-4 * (age - 1.4))) for age in np.arange(1.5, 3, 0.1)]
    alignment = simulate(rng, len(ages), 10_000, 5, kappa=5, ages=ages, changes=changes, rate=8e-4).alignment
    rows = zip(alignment.names, ages, alignment.letters, strict=True)
    path = folder / "outbreak.fasta"
    path.write_text(
        "".join(f">{name}|{2022 - age:.4f}\n{row.tobytes().decode()}\n" for name, age, row in rows)
    )
    return path


def outbreak(threads: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        run = run_coalkit(
            write_outbreak(Path(folder)), model="skygrid", threads=threads, time_limit=60 * OUTBREAK_MINUTES
        )
    converged = run.result["converged"]
    met = converged and run.wall < 60 * OUTBREAK_MINUTES and run.gigabytes < OUTBREAK_GB
    print(
        "\n| 2,000 dated sequences | Threads | Converged | Minutes | ESS per CPU-second | Peak GB | Target |"
    )
    print("|---" * 7 + "|")
    print(
        f"| {run.result['alignment']['variable_sites']:,} variable sites | {threads} "
        f"| {'yes' if converged else 'NO'} "
        f"| {run.wall / 60:.1f} | {slowest(run.ess, run.cpu)[1]} | {run.gigabytes:.2f} "
        f"| {OUTBREAK_MINUTES} min, {OUTBREAK_GB} GB: {'met' if met else 'MISSED'} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--reference", type=Path, required=True)
    parser.add_argument("--alignments", type=Path, required=True)
    parser.add_argument("--beast", default="beast-mcmc")
    parser.add_argument("--only", nargs="+", choices=[*CASES, "outbreak"], default=DEFAULT_CASES)
    parser.add_argument(
        "--longer", type=int, default=1, help="multiplies both programs' runs, for a steadier ratio"
    )
    parser.add_argument("--threads", type=int, default=2, help="for the outbreak")
    options = parser.parse_args()
    # This compiles the kernels, if need be.
    run_coalkit(options.reference / "const12.fasta", ess=100)
    if cases := [case for case in options.only if case in CASES]:
        print("| Alignment | coalkit, ESS per CPU-second | BEAST | Ratio | Target |\n|---|---|---|---|---|")
    for case in cases:
        beside_beast(case, options)
    if "outbreak" in options.only:
        outbreak(options.threads)


if __name__ == "__main__":
    main()
