"""Accuracy and time on estimated gene trees, beside weighted ASTRAL and TREE-QMC.

python -m benchmarks.gene_tree_errors accuracy --fasttree PATH --wastral PATH [--tree-qmc PATH]
python -m benchmarks.gene_tree_errors noisy public scaling --wastral PATH [--tree-qmc PATH] --data FOLDER
"""

import argparse
import gzip
import itertools
import random
import sys
import tempfile
from pathlib import Path

import numpy as np

from coalkit import Tree, format_newick, parse_newick
from coalkit.evidence.gene_trees.prepare.replicates import draw_genealogy
from coalkit.models.population_tree import from_named
from harness.estimated_trees import (
    estimate_gene_trees,
    simulate_study,
    species_of,
    sure_splits,
    tree_qmc,
    weighted_astral,
)
from harness.peers import run
from harness.simulated import clade_lengths, print_header, print_row, random_tree, splits

LOCI = 50
MODELS = {1: (5.0, 0.02), 4: (2.0, 0.01)}
"""By lineages of a species: the tree's height, and the substitutions for each site and coalescent unit."""
ALGAE = "Nephroselmis_pyriformis,Monomastix_opisthostigma,Pyramimonas_parkeae,Uronema_sp"
PUBLIC = {
    "mammals": ("song_mammals.424.gene.tre", "Chicken"),
    "birds": ("birds.gene.tre.gz", "STRCA,TINMA"),
    "S100": ("s100.gene.tre.gz", "0"),
    "1kp": ("1kp.gene.tre.gz", ALGAE),
}
# The last line of its output is the process's own peak memory, in kilobytes on Linux.
COALKIT = (
    "import atexit, resource; from coalkit.cli.main import main; "
    "atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)); main()"
)


def coalkit(gene_trees, *options):
    """A whole process. Return the tree, the CPU time and the peak memory in GB."""
    done = run(
        [sys.executable, "-c", COALKIT, "infer", gene_trees, "--threads", 1, "--seed", 1, *options], None
    )
    tree, memory = done.output.splitlines()
    return parse_newick(tree), done.seconds, int(memory) / 1e6


def peers(arguments):
    given = {
        "weighted ASTRAL": (weighted_astral, arguments.wastral),
        "TREE-QMC": (tree_qmc, arguments.tree_qmc),
    }
    return {name: each for name, each in given.items() if each[1]}


def write_trees(path, trees):
    path.write_text("".join(format_newick(tree) + "\n" for tree in trees))


def replicate(arguments, folder, species, lineages, sites, number):
    """By program: the wrong splits, those with support of 0.95, and the wrong ones among those."""
    stem = folder / f"{species}x{lineages}-{sites}-{number}"
    genes, populations, true = (stem.with_suffix(suffix) for suffix in (".tre", ".map", ".true"))
    if not true.exists():
        study = simulate_study(
            species, lineages, sites, LOCI, *MODELS[lineages], seed=sites + 10 * lineages + number
        )
        write_trees(genes, trees := estimate_gene_trees(arguments.fasttree, study))
        populations.write_text("".join(f"{leaf} {name}\n" for leaf, name in species_of(trees).items()))
        write_trees(true, [study.species_tree])
    trees = [] if arguments.peers_only else [coalkit(genes, "--populations", populations)[0]]
    for runner, program in peers(arguments).values():
        if not (kept := stem.with_suffix(f".{runner.__name__}")).exists():
            write_trees(kept, [runner(program, genes, populations)[0]])
        trees.append(parse_newick(kept.read_text()))
    truth = splits(parse_newick(true.read_text()))
    return [
        (len(truth - splits(tree)), len(sure_splits(tree)), len(sure_splits(tree) - truth)) for tree in trees
    ]


def accuracy(arguments, folder):
    names, total = ["coalkit"] * (not arguments.peers_only) + list(peers(arguments)), 0
    print_header("species", "lineages", "sites", "splits", *(f"wrong: {name}" for name in names))
    for species, lineages, sites in itertools.product(arguments.species, arguments.lineages, (200, 800)):
        found = np.sum(
            [
                replicate(arguments, folder, species, lineages, sites, number)
                for number in range(arguments.replicates)
            ],
            axis=0,
        )
        total += found
        print_row(species, lineages, sites, (species - 3) * arguments.replicates, *found[:, 0])
    for what, counts in zip(("wrong", "at support 0.95", "wrong at support 0.95"), total.T, strict=True):
        print_row(f"all, {what}", "", "", "", *counts)


def noisy(arguments, folder):
    """Of 40 species. The target is to take no longer than weighted ASTRAL."""
    print_header("lineages", "sites", "coalkit (s)", "with --outgroup", "weighted ASTRAL (s)")
    for lineages, sites in itertools.product(arguments.lineages, (200, 800)):
        study = simulate_study(40, lineages, sites, LOCI, *MODELS[lineages], seed=sites + lineages)
        genes, populations, tree = folder / "noisy.tre", folder / "noisy.map", study.species_tree
        write_trees(genes, trees := estimate_gene_trees(arguments.fasttree, study))
        populations.write_text("".join(f"{leaf} {name}\n" for leaf, name in species_of(trees).items()))
        outgroup = set(tree.leaf_names()) - max(clade_lengths(tree), key=len)
        rootings = [], ["--outgroup", ",".join(sorted(outgroup))]
        seconds = [coalkit(genes, "--populations", populations, *each)[1] for each in rootings]
        seconds.append(weighted_astral(arguments.wastral, genes, populations)[1])
        print_row(lineages, sites, *(f"{each:.1f}" for each in seconds))


def public(arguments, folder):
    truth = splits(parse_newick((arguments.data / "s100.true.tre").read_text()))
    # The first run may have to compile.
    coalkit(arguments.data / PUBLIC["birds"][0])
    print_header("data", "program", "CPU seconds", "splits at support 0.95", "wrong", "wrong at support 0.95")
    for name, (file, outgroup) in PUBLIC.items():
        content, genes = (arguments.data / file).read_bytes(), folder / f"{name}.tre"
        genes.write_bytes(gzip.decompress(content) if file.endswith(".gz") else content)
        found = {"coalkit": coalkit(genes, "--outgroup", outgroup)[:2]}
        found |= {peer: runner(program, genes) for peer, (runner, program) in peers(arguments).items()}
        for program, (tree, seconds) in found.items():
            wrong = (
                (len(truth - splits(tree)), len(sure_splits(tree) - truth)) if name == "S100" else ("", "")
            )
            print_row(name, program, f"{seconds:.1f}", len(sure_splits(tree)), *wrong)


def true_gene_trees(tree, num_loci):
    """msprime would take minutes over a thousand populations."""
    names, stream = tree.leaf_names(), random.Random(1)
    model = from_named(tree, {name: number for number, name in enumerate(names)})
    labels = (*names, *[""] * (len(names) - 1))
    return [
        Tree(draw_genealogy(model, [1] * len(names), stream)[0], np.full(len(labels), np.nan), labels)
        for _ in range(num_loci)
    ]


def scaling(arguments, folder):
    """True gene trees. The mean branch is half a coalescent unit at each size, so near ties abound."""
    print_header("species", "CPU seconds", "GB", "wrong splits")
    for species in arguments.sizes:
        tree, genes = random_tree(species, np.log(species) - 0.42, seed=1), folder / f"true{species}.tre"
        write_trees(genes, true_gene_trees(tree, 200))
        found, seconds, memory = coalkit(genes, "--unrooted")
        print_row(species, f"{seconds:.1f}", f"{memory:.2f}", len(splits(tree) - splits(found)))


def main():
    parts = {each.__name__: each for each in (accuracy, noisy, public, scaling)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--fasttree", default="FastTree")
    parser.add_argument("--wastral")
    parser.add_argument("--tree-qmc")
    parser.add_argument("--data", type=Path, default=Path("../shared/data/gene_trees"))
    parser.add_argument(
        "--keep", type=Path, help="a folder from which to reuse gene trees and the peers' results"
    )
    parser.add_argument("--peers-only", action="store_true", help="leave coalkit out of the accuracy table")
    parser.add_argument("--species", type=int, nargs="+", default=[20, 50, 100])
    parser.add_argument("--lineages", type=int, nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--replicates", type=int, default=2)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 1000], help="the species for scaling")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := arguments.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        for part in arguments.parts:
            parts[part](arguments, folder)
            print()


if __name__ == "__main__":
    main()
