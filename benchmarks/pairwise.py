"""Time, memory and accuracy of the pairwise method, and the speed of its exact tables.

python -m benchmarks.pairwise [--populations 26] [--stells PATH]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import coalkit
from coalkit.coalescent.engines import compute_probabilities
from coalkit.coalescent.packing import pack_loci
from coalkit.data.trees.reading import read_gene_trees
from coalkit.models.population_tree import from_named
from coalkit.runtime.parallel import Workers
from harness.simulated import clade_lengths, missed_clades, random_tree, wrong_splits

TWO_POPULATIONS = "(P1:0.1,P2:0.1);"
STELLS_SECONDS = 30


def run(command, timeout=None):
    """Output, wall-clock seconds, CPU seconds and peak bytes of a process."""
    limit = [] if timeout is None else ["timeout", str(timeout)]
    started = time.perf_counter()
    with subprocess.Popen([*limit, *command], stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status and timeout is None:
        sys.exit(f"{command} failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return output, time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak


def write_gene_trees(path, tree, lineages, num_loci):
    trees = coalkit.simulate_gene_trees(tree=tree, haplotypes=lineages, num_loci=num_loci, seed=1)
    blank = (coalkit.Tree(each.parent, each.length * np.nan, each.label) for each in trees)
    path.write_text("".join(coalkit.format_newick(each) + "\n" for each in blank))


def whole_runs(folder, options):
    truth, path = random_tree(options.populations, options.height, seed=1), folder / "genes.nwk"
    infer = [str(Path(sys.executable).with_name("coalkit")), "infer", str(path), "--method", "pairwise"]
    infer += ["--seed", "1", "--threads", str(options.threads)]
    write_gene_trees(path, random_tree(4, options.height, seed=1), 100, 20)
    for roots in ("--rooted", "--unrooted"):
        run([*infer, roots])  # Compiles the kernels.
    write_gene_trees(path, truth, 100, 100)
    print(f"\n{options.populations} populations x 100 lineages x 100 gene trees, {options.threads} threads\n")
    print("| run | target | wall s | CPU s | MB | wrong splits | missed clades | length / truth |")
    print("|---|---|---|---|---|---|---|---|")
    for flags, target in (
        ("--unrooted --bootstrap 0", "120 s, 2 GB at 26"),
        ("--rooted --bootstrap 0", "120 s, 2 GB at 26"),
        ("--unrooted", "twice the first"),
    ):
        output, wall, cpu, peak = run([*infer, *flags.split()])
        tree = coalkit.parse_newick(output)
        length = np.nansum(list(clade_lengths(tree).values())) / sum(clade_lengths(truth).values())
        print(
            f"| {flags} | {target} | {wall:.1f} | {cpu:.1f} | {peak / 1e6:.0f} "
            f"| {wrong_splits(tree, truth):.2f} | {missed_clades(tree, truth):.2f} | {length:.3f} |"
        )


def cpu_seconds(function):
    times = []
    for _ in range(3):
        started = time.process_time()
        function()
        times.append(time.process_time() - started)
    return min(times)


def exact_tables(folder, stells):
    tree, species, path = coalkit.parse_newick(TWO_POPULATIONS), folder / "species.nwk", folder / "two.nwk"
    species.write_text(TWO_POPULATIONS.rstrip(";") + "\n")
    model = from_named(tree, {"P1": 0, "P2": 1})
    print("\nOne rooted gene tree by CompactCH, CPU time\n")
    print("| lineages | ms | with reading, ms | STELLS, ms | times faster | with reading | target |")
    print("|---|---|---|---|---|---|---|")
    for lineages, num_loci, for_stells in ((20, 1000, 100), (50, 300, 5), (100, 100, 1)):
        write_gene_trees(path, tree, lineages, num_loci)
        loci = pack_loci(read_gene_trees(path, populations=None, rooted=True, default_rooted=True).trees, 2)
        alone, whole = (
            cpu_seconds(function) / num_loci
            for function in (
                lambda loci=loci: compute_probabilities(loci, model, "compact", 1, 1, Workers()),
                lambda: coalkit.gene_tree_probabilities(path, tree=tree, engine="compact", threads=1),
            )
        )
        peer = "| |"
        if stells:
            lines = path.read_text().splitlines()[:for_stells]
            path.write_text("".join(line.rstrip(";") + "\n" for line in lines))
            output, _, cpu, _ = run([stells, "-O", "-f", "-B", "-g", path, "-s", species], STELLS_SECONDS)
            over, cpu = "" if "log-likelihood" in output else "over ", cpu / for_stells
            peer = f"{over}{cpu * 1e3:,.0f} | {over}{cpu / alone:,.0f} | {over}{cpu / whole:,.0f}"
        target = "500; 1,000 with reading" if lineages == 50 else "500"
        print(f"| 2x{lineages} | {alone * 1e3:.3f} | {whole * 1e3:.3f} | {peer} | {target} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--populations", type=int, default=26)
    parser.add_argument("--height", type=float, default=0.5, help="of the true tree, in coalescent units")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--stells", help="the path of STELLS's program")
    parser.add_argument("--part", choices=("runs", "tables"), help="run only this part")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.part != "tables":
            whole_runs(Path(folder), options)
        if options.part != "runs":
            exact_tables(Path(folder), options.stells)


if __name__ == "__main__":
    main()
