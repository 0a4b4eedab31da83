"""TreeMix's and OrientAGraph's graphs: a .treeout file, or the pair of .vertices and .edges.

A migration leaves from a point on one branch, and joins another at its lower end.
"""

import itertools
import re
from collections.abc import Hashable, Iterator
from pathlib import Path

import numpy as np

from coalkit.errors import InputError
from coalkit.formats.graphs.graph_text import Listing, read_drift, read_number
from coalkit.formats.tables.table import read_lines
from coalkit.formats.text import FilePath
from coalkit.formats.trees.newick import TreeSyntaxError, scan_tree
from coalkit.formats.trees.tree_files import MIGRATION
from coalkit.models.graph_edges import Edge
from coalkit.models.tree import Tree

_TREEOUT = re.compile(rf"\)[^\n()]*\n\s*{MIGRATION.pattern}")
_VERTICES = re.compile(r"\s*\d+\s+\S+\s+(?:NOT_)?ROOT\s+(?:NOT_)?MIG\s")
_EDGES = re.compile(r"\s*\d+\s+\d+\s+\S+\s+\S+\s+(?:NOT_)?MIG\s")

_Migration = tuple[float, int, int]
"""The weight, and the tree's nodes below the source and at the target."""


def is_treeout(text: str) -> bool:
    """Without migration, that file is plain Newick."""
    return bool(_TREEOUT.search(text))


def is_one_of_pair(text: str) -> bool:
    return bool(_VERTICES.match(text) or _EDGES.match(text))


def read_treeout(text: str, path: FilePath | None) -> Iterator[Listing]:
    """Several runs' files may have been joined."""
    runs: list[tuple[int, Tree, list[_Migration]]] = []
    for number, line in enumerate(text.replace("\ufeff", "").split("\n"), 1):
        line = line.strip()
        if not line or line.startswith("#"):
            continue
        try:
            if runs and (start := MIGRATION.match(line)):
                ends = _migration_ends(line[start.end() :].split(), runs[-1][1])
                runs[-1][2].append((read_number(start[1], path, number), *ends))
                continue
            tree, _ = scan_tree(line, 0)
        except TreeSyntaxError as fault:
            raise InputError(fault.cause, path, number) from None
        if len(tree.label) == 1:
            raise InputError("this line is neither a tree nor a whole migration edge", path, number)
        # With -noss the tree is written a second time, with its tips trimmed.
        if not (runs and not runs[-1][2] and _is_same_shape(tree, runs[-1][1])):
            runs.append((number, tree, []))
    return (_with_migrations(tree, migrations, number) for number, tree, migrations in runs)


def _is_same_shape(tree: Tree, other: Tree) -> bool:
    return tree.label == other.label and np.array_equal(tree.parent, other.parent)


def _migration_ends(subtrees: list[str], tree: Tree) -> tuple[int, int]:
    if len(subtrees) != 2:
        raise TreeSyntaxError("a migration edge must end with its source and its target; is it cut off?", 0)
    clades = list(map(frozenset, tree.tips_below()))
    ends = [frozenset(scan_tree(subtree, 0)[0].leaf_names()) for subtree in subtrees]
    for subtree, end in zip(subtrees, ends, strict=True):
        if end not in clades[:-1]:
            raise TreeSyntaxError(f"{subtree[:60]!r} of this migration edge is no branch of the tree", 0)
    return clades.index(ends[0]), clades.index(ends[1])


def _with_migrations(tree: Tree, migrations: list[_Migration], line: int) -> Listing:
    """The file does not say where on its branch a migration leaves, so the sources are spaced evenly."""
    edges, arrows = [], []
    for node, parent in enumerate(tree.parent[:-1].tolist()):
        leaving = [(weight, target) for weight, source, target in migrations if source == node]
        points = [parent, *((node, rank) for rank in range(len(leaving))), node]
        step = float(np.maximum(tree.length[node], 0)) / (len(leaving) + 1)
        edges += [Edge(upper, lower, step) for upper, lower in itertools.pairwise(points)]
        arrows += [Edge((node, rank), target, 0.0, weight) for rank, (weight, target) in enumerate(leaving)]
    names: dict[Hashable, str] = {node: tree.label[node] for node in np.flatnonzero(tree.is_leaf()).tolist()}
    return Listing(edges + arrows, names, line)


def read_pair(text: str, path: FilePath | None) -> Listing:
    """From either file of the pair."""
    is_vertices = bool(_VERTICES.match(text))
    own, other = ("vertices", "edges") if is_vertices else ("edges", "vertices")
    if path is None or own not in Path(path).name:
        raise InputError(f"TreeMix's {own} need its {other}; give the path of a file named NAME.{own}", path)
    partner = Path(path).with_name(other.join(Path(path).name.rsplit(own, 1)))
    plain = partner.name.removesuffix(".gz")
    choices = [partner, partner.with_name(plain), partner.with_name(f"{plain}.gz")]
    if (found := next(filter(Path.exists, choices), None)) is None:
        raise InputError(f"TreeMix's {own} need its {other}; put {partner.name} beside this file", path)
    vertex_path, edge_path = (path, found) if is_vertices else (found, path)

    vertices = {fields[0]: fields for _, fields in _rows(vertex_path, _VERTICES)}
    edges = []
    for number, (parent, child, drift, weight, kind, *_) in _rows(edge_path, _EDGES):
        if parent not in vertices or child not in vertices:
            raise InputError(
                "this edge's ends are not among the vertices; are both from one run?", edge_path, number
            )
        if kind == "MIG":
            edges.append(Edge(parent, child, 0.0, read_number(weight, edge_path, number)))
        else:
            # Its weight is what the migrations leave, and some versions write it against the wrong edge.
            edges.append(Edge(parent, child, read_drift(drift, edge_path, number)))
    degrees = {index: 0 if fields[4] == "TIP" else 2 for index, fields in vertices.items()}
    for edge in edges:
        degrees[str(edge.parent)] -= 1
    if any(degrees.values()):
        raise InputError("the edges do not fit the vertices; are both whole, and from one run?", edge_path)
    return Listing(edges, {index: fields[1] for index, fields in vertices.items() if fields[4] == "TIP"})


def _rows(path: FilePath, layout: re.Pattern[str]) -> Iterator[tuple[int, list[str]]]:
    for number, line in read_lines(path):
        if not layout.match(line + " ") or len(fields := line.split()) < 5:
            raise InputError("this line is not as TreeMix writes it; is the file cut off?", path, number)
        yield number, fields
