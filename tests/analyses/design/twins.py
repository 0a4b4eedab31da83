"""Reference values, random trees, and accuracy by listing every state of every node."""

import csv
import itertools
import json
from pathlib import Path

import numpy as np

from coalkit.formats.trees.newick import parse_newick

REFERENCE = Path(__file__).with_name("reference")


def reference_json(name):
    return json.loads((REFERENCE / name).read_text())


def reference_rows(name):
    lines = [line for line in (REFERENCE / name).read_text().splitlines() if not line.startswith("#")]
    rows = csv.DictReader(lines, delimiter="\t")
    return [{key: text if key == "model" else float(text) for key, text in row.items()} for row in rows]


def random_newick(taxa, seed, mean=0.15, zeros=0.0):
    """A binary tree's text, without the final semicolon."""
    generator = np.random.default_rng(seed)
    parts = [f"t{leaf:02}" for leaf in range(taxa)]
    while len(parts) > 1:
        pair = [parts.pop(generator.integers(len(parts))) for _ in range(2)]
        lengths = generator.exponential(mean, 2) * (generator.random(2) >= zeros)
        parts.append(f"({pair[0]}:{lengths[0]},{pair[1]}:{lengths[1]})")
    return parts[0]


def random_tree(taxa, seed, mean=0.15, zeros=0.0):
    return parse_newick(random_newick(taxa, seed, mean, zeros) + ";")


def stay_chance(length, states):
    return 1 / states + (1 - 1 / states) * np.exp(-states * length / (states - 1))


def brute_force(tree, states):
    """Each method's accuracy, straight from its definition. Fitch's needs a binary tree."""
    children, leaves = tree.children(), np.flatnonzero(tree.is_leaf())
    assignments = np.array(list(itertools.product(range(states), repeat=len(children))))
    stay = stay_chance(tree.length[:-1], states)
    same = assignments[:, :-1] == assignments[:, tree.parent[:-1]]
    chance = np.where(same, stay, (1 - stay) / (states - 1)).prod(axis=1) / states
    root = assignments[:, -1]

    sets = []
    for node, below in enumerate(children):
        if below:
            first, second = sets[below[0]], sets[below[-1]]
            sets.append(np.where(first & second, first & second, first | second))
        else:
            sets.append(1 << assignments[:, node])

    pattern = assignments[:, leaves] @ states ** np.arange(len(leaves))
    summed, likeliest = np.zeros((2, states ** len(leaves), states))
    np.add.at(summed, (pattern, root), chance)
    np.maximum.at(likeliest, (pattern, root), chance)
    tied = likeliest >= likeliest.max(axis=1, keepdims=True) * (1 - 1e-9)
    return {
        "fitch_unambiguous": chance @ (sets[-1] == 1 << root),
        "fitch_ambiguous": chance @ ((sets[-1] >> root & 1) / np.bitwise_count(sets[-1])),
        "marginal_ml": summed.max(axis=1).sum(),
        "joint_ml": ((summed * tied).sum(axis=1) / tied.sum(axis=1)).sum(),
    }
