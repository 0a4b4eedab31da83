"""The graphs of ADMIXTOOLS: qpGraph's two styles of file, and the edge lists of ADMIXTOOLS 2.

In both, an edge into an admixed node has a proportion and no drift.
"""

import math
import re
from collections import Counter
from collections.abc import Hashable, Sequence

from coalkit.errors import InputError, with_near_matches
from coalkit.formats.graphs.graph_text import Listing, read_drift, read_number
from coalkit.formats.tables.table import Row
from coalkit.formats.text import FilePath
from coalkit.models.graph_edges import Edge, repeats

_FEWEST_FIELDS = {
    **dict.fromkeys(["root", "vertex", "label", "lock", "edgelock"], 2),
    **dict.fromkeys(["edge", "ledge", "redge", "admix"], 4),
}
_QPGRAPH_EDGE = re.compile(r"^[ \t]*[lr]?edge(?:[ \t]+\S+){3}", re.MULTILINE)
_NUMBER = re.compile(r"-?[\d.]+(?:[eE][-+]?\d+)?")
# R names the columns of a bare matrix itself.
_FIRST_COLUMNS = [["from", "to"], ["v1", "v2"], ["x1", "x2"], ["parent", "child"], ["source", "target"]]


def is_qpgraph(text: str) -> bool:
    return bool(_QPGRAPH_EDGE.search(text))


def read_qpgraph(text: str, path: FilePath | None) -> Listing:
    lines = enumerate((line.partition("#")[0].split() for line in text.split("\n")), 1)
    rows = [Row(number, fields) for number, fields in lines if fields]
    edges, labels = [], []
    for row in rows:
        line, (keyword, *fields) = row
        if keyword not in _FEWEST_FIELDS:
            raise InputError(
                f"qpGraph has no keyword {with_near_matches([keyword], _FEWEST_FIELDS)}", path, line
            )
        if len(row.fields) < _FEWEST_FIELDS[keyword]:
            raise InputError(f"{keyword!r} needs {_FEWEST_FIELDS[keyword] - 1} names after it", path, line)
        if keyword == "label":
            labels.append(row)
        elif keyword == "admix":
            edges += _admixture_edges([field for field in fields if field != "lock"], path, line)
        elif keyword.endswith("edge"):
            drift = {"lock": "", "zero": "0"}.get(word := "".join(fields[3:4]), word)
            edges.append(Edge(fields[1], fields[2], read_drift(drift.partition(":")[0], path, line)))
    vertices = {str(end) for edge in edges for end in edge[:2]}
    names: dict[Hashable, str] = {}
    for line, (_, first, *others) in labels:
        second = others[0] if others else first
        # A file that starts with `root` has the population first, but ADMIXTOOLS 2 reads the other order.
        orders = [(first, second), (second, first)][:: -1 if rows[0].fields[0] == "root" else 1]
        vertex, name = next((order for order in orders if order[0] in vertices), orders[0])
        if vertex not in vertices:
            raise InputError(
                f"no edge leads to the vertex {with_near_matches([vertex], vertices)}", path, line
            )
        if names.setdefault(vertex, name) != name:
            raise InputError(f"the vertex {vertex!r} has two labels; give each its own vertex", path, line)
    return Listing(edges, names | {leaf: name for leaf, name in _leaves(edges).items() if leaf not in names})


def _admixture_edges(fields: list[str], path: FilePath | None, line: int) -> list[Edge]:
    """qpGraph scales the weights to sum to 1, so they are often in percent."""
    child, *rest = fields
    words = [word for word in rest[2:] if _NUMBER.fullmatch(word)]
    parents = rest[: len(rest) - len(words)]
    weights = [read_number(word, path, line) for word in words]
    if len(parents) < 2 or (weights and len(weights) != len(parents)):
        raise InputError(
            "write admixture as: admix CHILD PARENT PARENT, with two weights or none", path, line
        )
    # qpGraph writes zeros for a graph that it has not fitted.
    shares = [weight / sum(weights) for weight in weights] if sum(weights) else [math.nan] * len(parents)
    return [Edge(parent, child, 0.0, share) for parent, share in zip(parents, shares, strict=True)]


def read_edge_list(rows: Sequence[Row], path: FilePath | None) -> Listing:
    """Columns `from` and `to`, and `weight` if the graph was fitted. The header may be left out."""
    header = [field.lower() for field in rows[0].fields]
    first = next((place for place in range(len(header)) if header[place : place + 2] in _FIRST_COLUMNS), None)
    if first is None:
        first, weight = 0, 3 if header[2:3] in (["edge"], ["admix"]) else None
    else:
        # A printed tibble has its columns' types under their names.
        rows = [row for row in rows[1:] if not re.fullmatch(r"<\w+>", row.fields[0])]
        # R's write.table puts a number before each row, and no name above it.
        shift = int(bool(rows) and len(rows[0].fields) == len(header) + 1)
        first, weight = first + shift, header.index("weight") + shift if "weight" in header else None
    pairs = [(row.field(first), row.field(first + 1)) for row in rows]
    for row, pair in zip(rows, pairs, strict=True):
        if "" in pair:
            raise InputError("a row of an edge list needs a parent and a child", path, row.line)
    if twice := repeats(" to ".join(pair) for pair in pairs):
        raise InputError(
            f"the edge from {twice[0]} is listed twice; give one graph, with each edge once", path
        )
    num_parents = Counter(child for _, child in pairs)
    edges = []
    for row, (parent, child) in zip(rows, pairs, strict=True):
        word = "" if weight is None else row.field(weight)
        if num_parents[child] > 1:
            edges.append(Edge(parent, child, 0.0, read_number(word, path, row.line)))
        else:
            edges.append(Edge(parent, child, read_drift(word, path, row.line)))
    return Listing(edges, _leaves(edges))


def _leaves(edges: Sequence[Edge]) -> dict[Hashable, str]:
    parents = {edge.parent for edge in edges}
    return {edge.child: str(edge.child) for edge in edges if edge.child not in parents}
