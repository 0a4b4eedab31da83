"""Admixture graphs in extended Newick, as PhyloNet and PhyloNetworks write it."""

import math
import re
from collections.abc import Iterator, Sequence

from coalkit.errors import InputError
from coalkit.formats.graphs.graph_text import Listing
from coalkit.formats.text import FilePath
from coalkit.formats.trees.newick import (
    GAP,
    NAME,
    Network,
    TreeSyntaxError,
    nest,
    quote_label,
    scan_network,
    skip_gap,
)
from coalkit.models.graph_edges import Edge, edges_of
from coalkit.models.population_graph import PopulationGraph

# Both programs put scores and notes between their graphs.
_REPORT = re.compile(r"Inferred Network #\d|-Ploglik|with -loglik|\bbegin\s+networks\b", re.IGNORECASE)
_EXTENSION = re.compile(r"#\w+\s*[\[:,)]|:[\d.eE+-]*+:")
_COMMAND = re.compile(rf"(?:network|u?tree)\s++\*?{GAP}{NAME}?{GAP}=?(?={GAP}\()", re.IGNORECASE)
_NETWORKS_BLOCK = re.compile(r"\bbegin\s+networks\s*;(.*?)(?:\bend\s*;|\Z)", re.IGNORECASE | re.DOTALL)
_TRANSLATE = re.compile(r"^\s*translate\b", re.IGNORECASE | re.MULTILINE)
_LINE = re.compile(r"[^\n]*")
_LIKE_A_GRAPH = re.compile(r"^\(|#\w+[:,)].*\)|\)[^\s()]*;")


def format_graph(graph: PopulationGraph, names: Sequence[str], *, digits: int = 6) -> str:
    """One line of extended Newick. Unknown lengths and proportions are left out.

    #H1, #H2, ... are in the order of `graph.pulses()`, and each has its descendants under its major parent.
    """
    tag = {node: f"#H{number}" for number, node in enumerate(graph.admixed, 1)}
    children: list[list[int]] = [[] for _ in graph.parent]
    tails = [quote_label(name) for name in names] + [""] * (len(children) - len(names))
    seen = set()
    for edge in edges_of(graph):
        assert isinstance(edge.parent, int) and isinstance(edge.child, int)
        node = edge.child
        if node in seen:
            node = len(tails)
            children.append([])
            tails.append("")
        seen.add(edge.child)
        fields = [edge.length, math.nan, edge.share] if edge.child in tag else [edge.length]
        numbers = "".join(":" if math.isnan(value) else f":{value:.{digits}g}" for value in fields)
        tails[node] += tag.get(edge.child, "") + numbers.rstrip(":")
        children[edge.parent].append(node)
    return nest(children, tails, graph.root) + ";"


def may_be_extended(text: str) -> bool:
    """False for a file that is surely plain Newick or NEXUS."""
    return bool(_EXTENSION.search(text) or _REPORT.search(text))


def is_report(text: str) -> bool:
    return bool(_REPORT.search(text))


def scan_networks(text: str, path: FilePath | None) -> Iterator[tuple[int, Network]]:
    """Each graph with its line. The copies for Dendroscope, which lack the proportions, are skipped."""
    # The trees of a PhyloNet script are its gene trees.
    block = _NETWORKS_BLOCK.search(text)
    position, end = block.span(1) if block else (0, len(text))
    line, counted = 1, 0
    while (start := skip_gap(text, position)) < end:
        rest = _LINE.match(text, start)
        assert rest is not None
        if command := _COMMAND.match(text, start):
            start = command.end()
        elif rest[0][0] in "#;" or "Dendroscope" in rest[0] or not _LIKE_A_GRAPH.search(rest[0]):
            position = start + 1 if rest[0][0] == ";" else rest.end()
            continue
        try:
            network, position = scan_network(text, start)
        except TreeSyntaxError as fault:
            raise fault.located(text, path) from None
        line, counted = line + text.count("\n", counted, start), start
        if network.copies and _TRANSLATE.search(text):
            raise InputError("a TRANSLATE table is not read for graphs; write the names in", path, line)
        yield line, network


def network_listing(network: Network, line: int | None) -> Listing:
    tree, is_leaf = network.tree, network.tree.is_leaf().tolist()
    names = {node: label for node, label in enumerate(tree.label) if is_leaf[node]}
    stands_for: dict[int, int] = {}
    for tag, nodes in network.copies.items():
        if len(nodes) == 1:
            raise InputError(f"{tag!r} appears once; an admixed node is written under each of its parents")
        inner = [node for node in nodes if not is_leaf[node]]
        if len(inner) > 1:
            raise InputError(f"{tag!r} has descendants in two places; write them under one parent only")
        main = (inner or [node for node in nodes if tree.label[node]] or nodes)[0]
        if not inner and not tree.label[main]:
            raise InputError(f"{tag!r} has no descendants; write them as (B){tag} under one parent")
        for node in nodes:
            if node != main:
                if names.pop(node) not in ("", tree.label[main]):
                    raise InputError(f"{tag!r} is on the population {tree.label[node]!r} and on another node")
                stands_for[node] = main
    edges = [
        Edge(
            int(tree.parent[node]),
            stands_for.get(node, node),
            float(tree.length[node]),
            network.proportions.get(node, math.nan),
        )
        for node in sorted(range(len(is_leaf) - 1), key=stands_for.__contains__)
    ]
    return Listing(edges, dict(names.items()), line, is_drift=False)
