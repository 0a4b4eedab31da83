"""Are the `sampled` engine's values unbiased, and its standard errors true?

    python -m verification.probability [--full]

msprime draws gene trees, which are then scored under the population tree that made them or under one with
other lengths. Each z-score is a sampled value's distance from the exact one, in reported standard errors.
Where nothing exact is affordable, it is the distance between two seeds. Scores should have mean 0 and a
standard deviation of at most 1; it is less where the weights hardly vary and the error's floor applies.
"""

import argparse
import dataclasses
import math
import sys
import time
from typing import NamedTuple

import numpy as np
from scipy import stats

from coalkit import Tree, gene_tree_probabilities, parse_newick, simulate_gene_trees

# For all the tests together.
FALSE_ALARM = 0.01


class Scenario(NamedTuple):
    populations: int
    lineages: int
    height: float
    exact: bool
    stretch: float = 1.0
    """The lengths that score the trees, as a multiple of those that made them."""
    rooted: bool = True
    collapsed: float = 0.0
    """The share of the gene trees' inner branches that are dissolved into polytomies."""


SCENARIOS = (
    Scenario(4, 4, 0.5, exact=True),
    Scenario(16, 1, 1.0, exact=True, rooted=False),
    Scenario(6, 3, 0.5, exact=True, rooted=False, collapsed=0.5),
    Scenario(2, 50, 0.1, exact=True),
    Scenario(2, 50, 0.1, exact=True, stretch=30),
    Scenario(3, 10, 2.0, exact=True, stretch=0.001),
    Scenario(20, 4, 1.0, exact=False),
    Scenario(10, 20, 0.1, exact=False, collapsed=0.3),
    Scenario(10, 100, 0.5, exact=False),
    Scenario(100, 1, 3.0, exact=False),
)


def population_tree(rng: np.random.Generator, size: int, height: float) -> Tree:
    """Random pairs join at evenly spaced times."""
    clades = [(f"P{number}", 0.0) for number in range(size)]
    for age in np.linspace(0, height, size)[1:]:
        joined = [clades.pop(rng.integers(len(clades))) for _ in range(2)]
        clades.append(("(" + ",".join(f"{text}:{age - below}" for text, below in joined) + ")", age))
    return parse_newick(clades[0][0] + ";")


def with_random_support(rng: np.random.Generator, tree: Tree) -> Tree:
    return dataclasses.replace(tree, label=tuple(name or f"{rng.random():.3f}" for name in tree.label))


def z_scores(rng: np.random.Generator, scenario: Scenario, num_loci: int) -> tuple[np.ndarray, float]:
    """With the CPU seconds that sampling took for each tree."""
    tree = population_tree(rng, scenario.populations, scenario.height)
    genes = simulate_gene_trees(tree, haplotypes=scenario.lineages, num_loci=num_loci, seed=1)
    genes = [with_random_support(rng, gene) for gene in genes]

    def run(engine: str, seed: int) -> np.ndarray:
        found = gene_tree_probabilities(
            genes,
            tree=dataclasses.replace(tree, length=tree.length * scenario.stretch),
            rooted=scenario.rooted,
            collapse_below=scenario.collapsed or None,
            engine=engine,
            seed=seed,
            threads=1,
        )
        return np.array([(locus.log_probability, locus.standard_error) for locus in found.loci])

    reference = run("exact" if scenario.exact else "sampled", 1)
    start = time.process_time()
    sampled = run("sampled", 2)
    seconds = (time.process_time() - start) / num_loci
    # Identical trees share their draws, and a star has none.
    rows = np.unique(np.hstack((sampled, reference))[sampled[:, 1] > 0], axis=0)
    return (rows[:, 0] - rows[:, 2]) / np.hypot(rows[:, 1], rows[:, 3]), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--full", action="store_true", help="500 gene trees a scenario, not 40")
    num_loci = 500 if parser.parse_args().full else 40
    level, passed = FALSE_ALARM / (3 * len(SCENARIOS)), True
    print("| size | gene trees | against | mean z | SD of z | largest | ms a tree | verdict |")
    print("|---" * 8 + "|")
    for number, scenario in enumerate(SCENARIOS):
        scores, seconds = z_scores(np.random.default_rng(number), scenario, num_loci)
        count, largest = len(scores), np.abs(scores).max()
        good = (
            abs(scores.mean()) * math.sqrt(count) < stats.norm.isf(level / 2)
            and (scores**2).sum() < stats.chi2.isf(level, count)
            and largest < stats.norm.isf(level / 2 / count)
        )
        passed &= bool(good)
        kind = "rooted" if scenario.rooted else "unrooted"
        kind += ", polytomies" if scenario.collapsed else ""
        kind += f", lengths x {scenario.stretch:g}" if scenario.stretch != 1 else ""
        print(
            f"| {scenario.populations} x {scenario.lineages} | {kind} "
            f"| {'exact' if scenario.exact else 'another seed'} | {scores.mean():.2f} | {scores.std():.2f} "
            f"| {largest:.1f} | {1000 * seconds:.1f} | {'pass' if good else 'FAIL'} |",
            flush=True,
        )
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
