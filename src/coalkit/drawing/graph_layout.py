"""Where the parts of an admixture graph go, so that its arrows are short and cross little."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Booleans, Floats, Integers
from coalkit.drawing.tree import branch_lines, node_depths, node_rows, preorder
from coalkit.models.population_graph import NONE, PopulationGraph
from coalkit.models.tree import Tree

UNSAMPLED = "unsampled"
_RESTARTS = 6
_ROWS_PER_CROSSING = 2
"""An arrow would rather pass this many more rows than cross one more line."""
_BENDS = (0.15, -0.15, 0.35, -0.35, 0.6, -0.6, 1.0, -1.0, 1.6, -1.6, 2.4, -2.4)
"""How far, in inches, the control point of an arrow may lie from its middle."""
_STEPS = np.linspace(0, 1, 61)[:, None]


class Backbone(NamedTuple):
    """The graph without its minor edges. A lineage that leads only to those ends in an unsampled tip."""

    tree: Tree
    populations: list[int]
    """The populations below each node, as bits."""
    arrows: Integers
    """The source and the target node of each pulse, shaped (pulses, 2)."""


def backbone(
    graph: PopulationGraph, names: Sequence[str], unknown_clades: set[int], untangles: bool = True
) -> Backbone:
    """The branches of the major tree that are in `unknown_clades` lose their lengths."""
    parent, length, arrows = graph.parent.tolist(), graph.length.tolist(), []
    for node in graph.admixed:
        source = int(graph.second[node])
        if graph.second_length[node] > 0:
            parent.append(source)
            length.append(float(graph.second_length[node]))
            source = len(parent) - 1
        arrows.append((source, node))
    children: list[list[int]] = [[] for _ in parent]
    for node, above in enumerate(parent):
        if above != NONE:
            children[above].append(node)
    below = [1 << node if node < len(names) else 0 for node in range(len(parent))]
    for node in range(graph.root):
        below[parent[node]] |= below[node]
        if below[node] in unknown_clades and (length[node] or graph.second[node] == NONE):
            length[node] = np.nan
    labels = [*names, *("" if each else UNSAMPLED for each in children[len(names) :])]

    def arranged() -> tuple[Backbone, Integers]:
        order = preorder([each[::-1] for each in children], graph.root)[::-1]
        number = np.append(np.argsort(order), NONE)
        tree = Tree(number[parent][order], np.array(length)[order], tuple(labels[node] for node in order))
        return Backbone(tree, [below[node] for node in order], number[ends]), number[:-1]

    ends = np.array(arrows, dtype=np.int64).reshape(-1, 2)
    if untangles:
        first, number = arranged()
        children = _untangle(children, parent, graph.root, node_depths(first.tree)[number], ends)
    return arranged()[0]


def _untangle(
    children: list[list[int]], parent: list[int], root: int, x: Floats, arrows: Integers
) -> list[list[int]]:
    """Swap children, or mirror whole clades, for as long as that helps."""
    forks = set()
    for node in arrows.ravel().tolist():
        while node != NONE:
            forks |= {node} if len(children[node]) > 1 else set()
            node = parent[node]
    swaps = [{node} for node in sorted(forks)]
    moves = swaps + [clade for (node,) in swaps if len(clade := forks & {*preorder(children, node)}) > 1]
    lower = np.delete(np.arange(len(parent)), root)
    upper = np.array(parent)[lower]

    def swapped(nodes: set[int]) -> list[list[int]]:
        return [each[::-1] if node in nodes else each for node, each in enumerate(children)]

    def cost(nodes: set[int]) -> float:
        points = np.stack([x, node_rows(swapped(nodes), root, own_rows=True)], axis=1)
        lines = np.concatenate([branch_lines(points, lower, upper), points[arrows]])
        rows = np.abs(np.diff(points[arrows, 1])).sum()
        return float(rows + _ROWS_PER_CROSSING * _crossings(points[arrows], lines))

    # A fixed seed: the same graph always gives the same figure.
    random, found = np.random.default_rng(0), []
    for attempt in range(_RESTARTS):
        nodes = {node for node in sorted(forks) if attempt and random.random() < 0.5}
        best, before = cost(nodes), np.inf
        while best < before:
            before = best
            for move in moves:
                if (value := cost(nodes ^ move)) < best:
                    best, nodes = value, nodes ^ move
        found.append((best, attempt, nodes))
    return swapped(min(found)[2])


def _crossings(lines: Floats, others: Floats) -> int:
    def straddles(one: Floats, other: Floats) -> Booleans:
        along, offsets = one[..., 1, :] - one[..., 0, :], other - one[..., :1, :]
        sides = along[..., None, 0] * offsets[..., 1] - along[..., None, 1] * offsets[..., 0]
        return sides[..., 0] * sides[..., 1] < -1e-18

    return int((straddles(lines[:, None], others[None]) & straddles(others[None], lines[:, None])).sum())


class Course(NamedTuple):
    control: Floats
    """Of the arrow's quadratic curve."""
    label: Floats
    """The middle of its label."""


def route_arrows(
    ends: Floats, lines: Floats, boxes: Floats, bounds: Floats, label_size: Floats
) -> list[Course]:
    """Bend each arrow and place its label, clear of `lines`, of `boxes` of text and of the other arrows.

    Everything is in inches. A box, like `bounds`, is its lowest and its highest corner.
    """
    controls = [[(start + end) / 2 + bend * _across(end - start) for bend in _BENDS] for start, end in ends]
    curves = [
        [(1 - _STEPS) ** 2 * start + 2 * _STEPS * (1 - _STEPS) * each + _STEPS**2 * end for each in choices]
        for (start, end), choices in zip(ends, controls, strict=True)
    ]
    branches = np.sort(lines, axis=1)
    routes: dict[int, Course] = {}
    paths: dict[int, Floats] = {}
    # In the second round each arrow also knows of those that come after it.
    for _, arrow in itertools.product(range(2), range(len(ends))):
        others = [each for each in routes if each != arrow]
        points = np.concatenate([np.empty((0, 2)), *(paths[each] for each in others)])
        arrows = np.stack([points, points], axis=1)
        texts = np.array(
            [*boxes, *(routes[each].label + np.outer([-0.5, 0.5], label_size) for each in others)]
        )
        texts = texts.reshape(-1, 2, 2)
        choices = []
        for curve in curves[arrow]:
            length = np.linalg.norm(np.diff(curve, axis=0), axis=1).sum()
            crowding = (
                _near(curve, branches, 0.04) + _near(curve, arrows, 0.05) + 3 * _near(curve, texts, 0.02)
            )
            outside = ((curve < bounds[0]) | (curve > bounds[1])).any(axis=1)
            line_cost = length * (2 + 6 * crowding.mean() + 50 * outside.mean())
            # A label lies on its arrow, unless that is too short to show beside it.
            places = curve[4:-4]
            places = np.concatenate([places + side * label_size * [0.75, 0] for side in (0, 1, -1)])
            half = label_size / 2 + 0.02
            label_cost = (
                5 * _near(places, texts, half)
                + 5 * _near(places, ends.reshape(-1, 1, 2).repeat(2, axis=1), half + 0.04)
                + 2 * _near(places, branches, half)
                + 2 * _near(places, arrows, half)
                + 5 * ((places - half < bounds[0]) | (places + half > bounds[1])).any(axis=1)
                + np.repeat([3 * (length < 2 * label_size[0]), 0.5, 0.5], len(places) // 3)
                + 0.3 * np.tile(np.abs(_STEPS[4:-4, 0] - 0.5), 3)
            )
            choices.append((line_cost + label_cost.min(), places[label_cost.argmin()]))
        best = min(range(len(choices)), key=[cost for cost, _ in choices].__getitem__)
        routes[arrow], paths[arrow] = Course(controls[arrow][best], choices[best][1]), curves[arrow][best]
    return list(routes.values())


def _across(along: Floats) -> Floats:
    length = np.linalg.norm(along)
    return np.array([along[1], -along[0]]) / length if length else np.array([1.0, 0.0])


def _near(points: Floats, boxes: Floats, margin: float | Floats) -> Floats:
    """For each point, 1 if it is within `margin` of any box."""
    inside = (points[:, None] > boxes[:, 0] - margin) & (points[:, None] < boxes[:, 1] + margin)
    return np.any(np.all(inside, axis=2), axis=1).astype(float)
