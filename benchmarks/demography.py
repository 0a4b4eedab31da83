"""Speed and memory of `coalkit demography`, beside BEAST 1.10. Takes about five minutes.

    python -m benchmarks.demography --reference FOLDER [--beast beast-mcmc] [--only beast|large|cores]

The folder holds const12, const70 and growth70, each as .fasta and as BEAST's .xml. Both programs are timed
as whole processes on one thread, start-up and burn-in included, and their ESS comes from the same estimator.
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

import numpy as np

from coalkit.demography.diagnostics import summarise
from harness.alignments import PAPER_GROWTH, PAPER_THETA, simulate
from harness.beast import GROWTH_PRIOR, THETA_PRIOR, run_beast

# The target ratio, the length of BEAST's chain, and the ESS that coalkit runs to.
CASES = {
    "const70": (20, 1_200_000, 12_000),
    "growth70": (50, 2_000_000, 15_000),
    "const12": (50, 3_000_000, 200_000),
}
MEMORY_TARGET_GB = 2


@dataclass(frozen=True)
class Timing:
    ess: dict[str, float]
    converged: bool
    cpu: float
    wall: float
    gigabytes: float


def run_coalkit(alignment: Path, growing: bool, ess: int, threads: int = 1) -> Timing:
    command = [
        sys.executable,
        "-c",
        "from coalkit.cli.main import main; main()",
        "demography",
        str(alignment),
    ]
    command += ["--theta-prior", THETA_PRIOR, f"--ess={ess}", f"--threads={threads}", "--seed=1", "--json"]
    if growing:
        command += ["--model=exponential", "--growth-prior", GROWTH_PRIOR]
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        if status:
            sys.exit(f"failed: {' '.join(command)}")
        output.seek(0)
        result = json.load(output)
    sizes = {name: summary["ess"] for name, summary in result["parameters"].items()}
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Timing(sizes, result["converged"], usage.ru_utime + usage.ru_stime, wall, peak / 1e9)


def slowest(ess: dict[str, float], seconds: float) -> tuple[float, str]:
    """ESS per CPU-second, and a cell that also names the parameter."""
    name = min(ess, key=ess.__getitem__)
    return ess[name] / seconds, f"{ess[name] / seconds:,.1f} ({name}; {seconds:.0f} s)"


def beside_beast(reference: Path, beast: str) -> None:
    print("| Alignment | coalkit, ESS per CPU-second | BEAST | Ratio | Target |\n|---|---|---|---|---|")
    for case, (target, states, ess) in CASES.items():
        ours = run_coalkit(reference / f"{case}.fasta", case.startswith("growth"), ess)
        xml = re.sub(r'chainLength="\d+"', f'chainLength="{states}"', (reference / f"{case}.xml").read_text())
        draws, seconds = run_beast(beast, xml, seed=11)
        our_rate, our_cell = slowest(ours.ess, ours.cpu)
        their_rate, their_cell = slowest({name: summarise(draws[name]).ess for name in ours.ess}, seconds)
        verdict = "met" if ours.converged and our_rate >= target * their_rate else "MISSED"
        print(f"| {case} | {our_cell} | {their_cell} | {our_rate / their_rate:.0f} | {target}: {verdict} |")


def large_samples() -> None:
    print("| Sequences | History | Converged | ESS per CPU-second | Peak GB | Target |\n" + "|---" * 6 + "|")
    for sequences, growing, ess in ((210, False, 1000), (210, True, 1000), (1000, True, 1000)):
        simulation = simulate(
            np.random.default_rng(sequences), sequences, 1000, PAPER_THETA, PAPER_GROWTH * growing
        )
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "simulated.fasta"
            path.write_text(simulation.fasta())
            run = run_coalkit(path, growing, ess)
        verdict = "met" if run.gigabytes < MEMORY_TARGET_GB else "MISSED"
        print(
            f"| {sequences:,} | {'growing' if growing else 'constant'} | {'yes' if run.converged else 'NO'} "
            f"| {slowest(run.ess, run.cpu)[1]} | {run.gigabytes:.2f} | {MEMORY_TARGET_GB} GB: {verdict} |"
        )


def second_core(reference: Path) -> None:
    print("| const70, to an ESS of | Seconds on one core | On two | Gain |\n|---|---|---|---|")
    for ess in (1000, 12_000):
        one, two = (run_coalkit(reference / "const70.fasta", False, ess, threads).wall for threads in (1, 2))
        print(f"| {ess:,} | {one:.1f} | {two:.1f} | {one / two:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--reference", type=Path, required=True)
    parser.add_argument("--beast", default="beast-mcmc")
    parser.add_argument("--only", choices=["beast", "large", "cores"])
    options = parser.parse_args()
    reference = options.reference.resolve()
    # This compiles the kernels, if need be.
    run_coalkit(reference / "const12.fasta", False, 100)
    parts = {
        "beast": lambda: beside_beast(reference, options.beast),
        "large": large_samples,
        "cores": lambda: second_core(reference),
    }
    for name, part in parts.items():
        if options.only in (None, name):
            part()
            print(flush=True)


if __name__ == "__main__":
    main()
