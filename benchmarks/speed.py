"""CPU time on one thread beside STELLS and ASTRAL-IV, with kernels compiled and start-up left out.

python -m benchmarks.speed --stells PATH --astral PATH --data ../shared/data
"""

import logging
import re
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np

import coalkit
from benchmarks.infer import EXAMPLES
from coalkit.coalescent.engines import compute_probabilities
from coalkit.coalescent.packing import pack_loci
from coalkit.data.trees.reading import read_gene_trees
from coalkit.models.population_tree import from_named
from coalkit.runtime.parallel import Workers
from harness import peers
from harness.simulated import print_header, print_row, random_tree, wrong_splits

ROOTED = coalkit.InputOptions(rooted=True)
SCORE = "for the initial species tree = "
FOUND_TREE = "inferred MLE species tree: "


def timed(function, repeats=1):
    started = time.process_time()
    for _ in range(repeats):
        value = function()
    return value, (time.process_time() - started) / repeats


def after(prefix, output):
    return output.partition(prefix)[2].splitlines()[0].strip()


def write_topologies(path, trees):
    bare = (
        coalkit.Tree(tree.parent, np.full(len(tree.parent), np.nan), _leaf_labels(tree)) for tree in trees
    )
    path.write_text("".join(coalkit.format_newick(tree) + "\n" for tree in bare))
    return path


def _leaf_labels(tree):
    return tuple(label if is_leaf else "" for label, is_leaf in zip(tree.label, tree.is_leaf(), strict=True))


def write_model(path, tree):
    """STELLS needs a length on every branch, also where it has no effect."""
    length = np.append(np.nan_to_num(tree.length[:-1], nan=1.0).clip(1e-6), np.nan)
    path.write_text(
        coalkit.format_newick(coalkit.Tree(tree.parent, length, _leaf_labels(tree)), digits=10) + "\n"
    )
    return path


def prepare(folder, data, num_loci):
    """For each workload, a file of rooted gene trees and one of a population tree."""
    files = {}
    for populations, lineages, height in ((4, 4, 1), (8, 2, 1), (16, 1, 1), (16, 1, 2)):
        name = f"{populations}x{lineages}" + (f", height {height}" if height > 1 else "")
        truth = random_tree(populations, height, seed=1)
        genes = coalkit.simulate_gene_trees(truth, haplotypes=lineages, num_loci=num_loci, seed=1)
        files[name] = write_topologies(folder / name, genes), write_model(folder / f"{name}.model", truth)
    if data:
        source = data / "gene_trees" / "song_primates.424.gene.tre"
        genes = write_topologies(folder / "primates", coalkit.read_trees(source))
        fitted = coalkit.infer(genes, options=ROOTED, bootstrap=0, seed=1).tree
        files["primates"] = genes, write_model(folder / "primates.model", fitted)
    return files


def probabilities(files, stells):
    print_header(
        "exact probability",
        "STELLS (ms a tree)",
        "kernel (µs)",
        "times faster (target 100)",
        "with reading (µs)",
        "times faster (target 50)",
        "difference in log-likelihood",
    )
    for name, (genes, model) in files.items():
        named = coalkit.read_tree(model)
        names = named.leaf_names()
        trees = read_gene_trees(
            genes, populations=None, known_populations=names, rooted=True, default_rooted=True
        ).trees
        loci, tree = (
            pack_loci(trees, len(names)),
            from_named(named, {each: n for n, each in enumerate(names)}),
        )

        def whole(genes=genes, model=model):
            return coalkit.gene_tree_probabilities(genes, tree=model, engine="configurations", threads=1)

        whole()
        ours, seconds = timed(whole, 10)
        kernel = timed(
            lambda loci=loci, tree=tree: compute_probabilities(loci, tree, "configurations", 0, 0, Workers()),
            10,
        )[1]
        peer = peers.run([stells, "-O", "-B", "-g", genes, "-s", model], genes.parent)
        each, kernel, seconds = peer.seconds / len(trees), kernel / len(loci), seconds / len(trees)
        difference = ours.log_likelihood - float(after(SCORE, peer.output))
        print_row(
            name,
            f"{each * 1e3:.1f}",
            f"{kernel * 1e6:.0f}",
            f"{each / kernel:.0f}",
            f"{seconds * 1e6:.0f}",
            f"{each / seconds:.0f}",
            f"{difference:.0e}",
        )


def many_trees(folder, stells):
    """As whole processes, less coalkit's start-up. STELLS is timed on a tenth of the trees."""
    tree, model = random_tree(16, 1, seed=1), folder / "many.model"
    trees = coalkit.simulate_gene_trees(tree, haplotypes=1, num_loci=20_000, seed=1)
    write_model(model, tree)
    for count in (1, 2000, 20_000):
        write_topologies(folder / str(count), trees[:count])
    command = [Path(sys.executable).with_name("coalkit"), "prob", "--tree", model, "--json", "--threads", 1]
    start_up, whole = (
        np.median([peers.run([*command, name], folder).seconds for _ in range(3)]) for name in ("1", "20000")
    )
    theirs = 10 * peers.run([stells, "-O", "-B", "-g", "2000", "-s", model], folder).seconds
    print_header("trees of 16x1", "STELLS (s)", "prob --json (s)", "times faster (target 70)")
    print_row("20,000", f"{theirs:.0f}", f"{whole - start_up:.2f}", f"{theirs / (whole - start_up):.0f}")


def searches(files, stells, cap, only):
    print_header(
        "search, rooted",
        "STELLS mode",
        "STELLS (s)",
        "coalkit (s)",
        "times faster",
        "target",
        "coalkit's log-likelihood less that of STELLS's tree",
    )
    for name, flags, target in (
        ("8x2", ["-O"], 100),
        ("4x4", ["-O"], 100),
        ("16x1", [], 100),
        ("primates", [], 30),
    ):
        if name not in files or not re.search(only, name):
            continue
        genes = files[name][0]

        def search(genes=genes):
            return coalkit.infer(genes, options=ROOTED, bootstrap=0, seed=1, threads=1)

        search()
        ours, seconds = timed(search)
        peer = peers.run([stells, *flags, "-g", genes], genes.parent, cap)
        if peer.finished:
            theirs = coalkit.parse_newick(after(FOUND_TREE, peer.output) + ";")
            score = coalkit.gene_tree_probabilities(genes, tree=theirs).log_likelihood
            different = wrong_splits(ours.tree, theirs)
            answer = f"{ours.log_likelihood - score:+.3f}, with {different:.0%} of splits different"
        else:
            model = write_model(genes.with_suffix(".found"), ours.tree)
            scored = peers.run([stells, "-O", "-B", "-g", genes, "-s", model], genes.parent).output
            difference = ours.log_likelihood - float(after(SCORE, scored))
            answer = f"unfinished; its score of our tree differs by {difference:.0e}"
        over = "" if peer.finished else "over "
        print_row(
            name,
            "exact" if flags else "default",
            f"{over}{peer.seconds:.0f}",
            f"{seconds:.2f}",
            f"{over}{peer.seconds / seconds:.0f}",
            target,
            answer,
        )


def mammals(data, astral):
    genes = (data / "gene_trees" / "song_mammals.424.gene.tre").resolve()
    command = [
        Path(sys.executable).with_name("coalkit"),
        "infer",
        genes,
        "--bootstrap",
        0,
        "--threads",
        1,
        "--seed",
        1,
    ]
    peers.run(command, None)
    ours, theirs = peers.run(command, None), peers.run([astral, "-i", genes], None)
    different = wrong_splits(coalkit.parse_newick(ours.output), coalkit.parse_newick(theirs.output))
    print(
        f"\nMammals, whole processes: coalkit {ours.seconds:.1f} s, ASTRAL-IV {theirs.seconds:.1f} s, "
        f"a ratio of {ours.seconds / theirs.seconds:.2f} (target: at most 2, aim 1). "
        f"{different:.0%} of the splits differ."
    )


@click.command(help=__doc__)
@click.option("--stells", type=click.Path(exists=True, resolve_path=True))
@click.option("--astral", type=click.Path(exists=True, resolve_path=True))
@click.option("--data", type=click.Path(exists=True, path_type=Path), help="The folder of public data sets.")
@click.option("--cap", default=300, show_default=True, help="CPU seconds for each of STELLS's searches.")
@click.option("--only", default="", help="Run only the searches whose names match this regular expression.")
@click.option("--loci", default=200, show_default=True, help="Simulated loci. With few, STELLS can finish.")
def main(stells, astral, data, cap, only, loci):
    logging.disable(logging.WARNING)
    command = [
        Path(sys.executable).with_name("coalkit"),
        "prob",
        EXAMPLES / "gene_trees.tre",
        "--tree",
        EXAMPLES / "true_tree.tre",
    ]
    peers.run(command, None)
    print(f"Start-up, as a whole small run of coalkit prob: {peers.run(command, None).seconds:.2f} s.\n")
    with tempfile.TemporaryDirectory() as folder:
        if stells:
            files = prepare(Path(folder), data, loci)
            probabilities(files, stells)
            many_trees(Path(folder), stells)
            print()
            searches(files, stells, cap, only)
    if astral and data:
        mammals(data, astral)


if __name__ == "__main__":
    main()
