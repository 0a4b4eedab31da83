"""Wall time and peak memory of whole `coalkit infer` processes, beside their targets.

python -m benchmarks.infer --data ../shared/data
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import click

from coalkit import format_newick, parse_newick
from harness.simulated import clade_lengths, missed_clades, print_header, print_row, random_tree

COALKIT = Path(sys.executable).with_name("coalkit")
EXAMPLES = Path(__file__).parents[1] / "examples"
EXAMPLE = [EXAMPLES / "haplotypes.vcf.gz", "--populations", EXAMPLES / "samples.panel"]


class Measured(NamedTuple):
    result: dict
    seconds: float
    gigabytes: float
    cpu_seconds: float


def measure(arguments, environment=None):
    started = time.perf_counter()
    command = [COALKIT, "infer", *map(str, arguments), "--seed", "1", "--json"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return Measured(
        json.loads(output),
        time.perf_counter() - started,
        usage.ru_maxrss / 1e6,
        usage.ru_utime + usage.ru_stime,
    )


def compile_kernels():
    """Haplotypes need the sampler, and gene trees either exact engine."""
    measure(EXAMPLE)
    genes, tree = EXAMPLES / "gene_trees.tre", EXAMPLES / "true_tree.tre"
    measure([genes])
    subprocess.run(
        [COALKIT, "prob", genes, "--tree", tree, "--engine", "compact"], check=True, capture_output=True
    )


def simulate(folder, populations, lineages, loci=200, theta=None, height=1.0):
    """The true tree, and the arguments that read data simulated from it. Gene trees lose their root marks."""
    truth, place = random_tree(populations, height, seed=1), Path(tempfile.mkdtemp(dir=folder))
    (place / "truth.tre").write_text(format_newick(truth))
    command = [
        COALKIT,
        "simulate",
        "--tree",
        place / "truth.tre",
        "--haplotypes",
        lineages,
        "--num-loci",
        loci,
    ]
    command += ["--seed", 1] + (["--theta", theta, "-o", place / "out"] if theta else [])
    output = subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout
    if theta:
        (vcf,), (panel,) = (place / "out").glob("*.vcf*"), (place / "out").glob("*.panel")
        return truth, [vcf, "--populations", panel, "--ancestral", "unknown"]
    (place / "genes.tre").write_text(output.replace("[&R]", ""))
    return truth, [place / "genes.tre"]


def beside_truth(result, truth):
    """Tips with one lineage have no length, so the true total leaves them out too."""
    tree = parse_newick(result["tree"])
    unknown = {frozenset(branch["populations"]) for branch in result["branches"] if branch["length"] is None}
    true_total = sum(length for clade, length in clade_lengths(truth).items() if clade not in unknown)
    total = sum(branch["length"] or 0 for branch in result["branches"])
    return f"length {total / true_total - 1:+.1%}, {missed_clades(tree, truth):.0%} of clades missed"


def workloads(folder, data):
    """Each is a name, a target in seconds, and a function that gives the true tree and the arguments."""
    for shape, target in (((8, 2), 10), ((16, 1), 10), ((20, 4), 120), ((10, 20), 180)):
        yield "{}x{}".format(*shape), target, lambda shape=shape: simulate(folder, *shape)
    yield "8x2 haplotypes", 30, lambda: simulate(folder, 8, 2, theta=20, height=0.5)
    if data is None:
        return
    trees, human = data / "gene_trees", data / "1000g"
    for name, target, arguments in (
        ("primates", 10, [trees / "song_primates.424.gene.tre"]),
        ("papionini", 4, [trees / "papionini.gene.tre.gz", "--threads", 1]),
        ("mammals", 45, [trees / "song_mammals.424.gene.tre"]),
        ("tiliquini", 900, [trees / "tiliquini.gene.tre.gz", "--populations", trees / "tiliquini.map"]),
        (
            "26 populations x 20 people",
            900,
            [human / "regions.26pop.b37.vcf.gz", "--populations", human / "samples.panel"],
        ),
    ):
        yield name, target, lambda arguments=arguments: (None, arguments)


@click.command(help=__doc__)
@click.option("--data", type=click.Path(exists=True, path_type=Path), help="The folder of public data sets.")
@click.option("--only", default="", help="Run only the rows whose names match this regular expression.")
@click.option("--support-below", default=60, help="Time support too, for runs of fewer seconds than this.")
def main(data, only, support_below):
    compile_kernels()
    print_header("work", "target (s)", "time (s)", "memory (GB)", "with support", "result")
    with tempfile.TemporaryDirectory() as folder:
        if re.search(only, "example"):
            for name, target in (("example, first run", 60), ("example", 3)):
                found = measure(EXAMPLE, {**os.environ, "NUMBA_CACHE_DIR": folder})
                print_row(name, target, f"{found.seconds:.1f}", f"{found.gigabytes:.2f}", "included", "")
        for name, target, prepare in workloads(folder, data):
            if not re.search(only, name):
                continue
            truth, arguments = prepare()
            found = measure([*arguments, "--bootstrap", 0])
            supported = (
                f"{measure(arguments).seconds / found.seconds:.2f}x" if found.seconds < support_below else ""
            )
            outcome = beside_truth(found.result, truth) if truth else ""
            print_row(name, target, f"{found.seconds:.1f}", f"{found.gigabytes:.2f}", supported, outcome)


if __name__ == "__main__":
    main()
