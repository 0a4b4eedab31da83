"""Times study design against its targets, after start-up and with kernels compiled."""

import argparse
import time
from pathlib import Path

import numpy as np

from coalkit import design_accuracy, design_quartet, design_select
from coalkit.analyses.design.clade import find_clade
from coalkit.analyses.design.fitch import Fitch
from coalkit.analyses.design.fitch_programme import best_sets
from coalkit.analyses.design.input_tree import InputTree
from coalkit.analyses.design.search import unproved_paths
from coalkit.formats.trees.newick import parse_newick
from coalkit.models.tree import Tree

MAMMALS = Path(__file__).parents[2] / "shared" / "data" / "mammal_trees" / "120mammals.nwk"


def random_tree(taxa: int, seed: int, mean_length: float = 0.04) -> Tree:
    """A Yule shape with exponential lengths."""
    generator = np.random.default_rng(seed)
    parts = [f"t{leaf}" for leaf in range(taxa)]
    while len(parts) > 1:
        first, second = (parts.pop(generator.integers(len(parts))) for _ in range(2))
        lengths = generator.exponential(mean_length, 2)
        parts.append(f"({first}:{lengths[0]:.5f},{second}:{lengths[1]:.5f})")
    return parse_newick(parts[0] + ";")


def print_times(mammals: Path) -> None:
    fitch = ["fitch_unambiguous", "fitch_ambiguous"]
    small, thousand, large = (random_tree(taxa, 1) for taxa in (14, 1000, 10_000))
    if mammals.exists():
        source, candidates = "mammals", {"tree": mammals, "ancestor": ["Human", "Dog"]}
    else:
        source, candidates = "random taxa", {"tree": random_tree(107, 1)}

    design_select(small, k=4, states=2)
    design_select(small, k=12, method="marginal_ml", search="backward", draws=1000)
    jobs = [
        (
            "Quartet at a million sites, `gonnet`",
            0.5,
            lambda: design_quartet(model="gonnet", leaves=[20] * 4, middle=0.1, sites=10**6),
        ),
        (
            "Quartet at a million sites, `binary`",
            0.5,
            lambda: design_quartet(model="binary", leaves=[0.5] * 4, middle=0.01, sites=10**6),
        ),
        ("Fitch accuracy, 10,000 taxa, 4 states", 1, lambda: design_accuracy(large, methods=fitch)),
        (
            "Fitch accuracy, 10,000 taxa, 20 states",
            1,
            lambda: design_accuracy(large, states=20, methods=fitch),
        ),
        ("Fitch selection of 50 from 1,000, 2 states", 3, lambda: design_select(thousand, k=50, states=2)),
        (
            f"Marginal-likelihood selection of 20 from 107 {source}, 4 states",
            60,
            lambda: design_select(**candidates, k=20, method="marginal_ml", seed=1, threads=1),
        ),
    ]
    print("| Job, on one thread | Target (s) | CPU (s) | Wall (s) |\n|---|---|---|---|")
    for name, target, job in jobs:
        cpu, wall = time.process_time(), time.perf_counter()
        job()
        print(f"| {name} | {target} | {time.process_time() - cpu:.3f} | {time.perf_counter() - wall:.3f} |")


def print_search_quality() -> None:
    """Compares the searches that prove nothing with the optimum, on trees small enough to know it."""
    print("| Method | States | Problems | Forward | Backward | Guided programme |\n|---|---|---|---|---|---|")
    for method, states, taxa, picks in (
        ("fitch_ambiguous", 4, 20, 10),
        ("fitch_unambiguous", 4, 20, 10),
        ("fitch_ambiguous", 20, 16, 8),
    ):
        losses = []
        for seed in range(30):
            given = InputTree(random_tree(taxa, seed, mean_length=0.08), taxa)
            clade = find_clade(given, [method], ancestor=None, outgroups=False)
            fitch, nothing = Fitch(clade.shape, states, method == "fitch_ambiguous"), clade.mask([])
            paths = [best_sets(fitch, nothing, picks), *unproved_paths(fitch, nothing, picks)]
            optimum, *found = np.array([[one.accuracy for one in fitch.measure(path[2:])] for path in paths])
            losses.append(optimum - [found[0], found[1], found[-1]])
        by_search = np.concatenate(losses, axis=1)
        cells = [f"{np.sum(loss > 1e-10)} ({max(loss.max(), 0):.4f})" for loss in by_search]
        print(f"| `{method}` | {states} | {by_search.shape[1]} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mammals", type=Path, default=MAMMALS, help="the 120-mammal tree")
    print_times(parser.parse_args().mammals)
    print("\nOptima missed, with the worst loss of accuracy:\n")
    print_search_quality()


if __name__ == "__main__":
    main()
