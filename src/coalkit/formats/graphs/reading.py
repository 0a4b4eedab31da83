"""Reads admixture graphs from any of the formats that hold them, telling which by the content."""

import io
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from coalkit.errors import InputError, LimitError, some_of
from coalkit.formats.graphs import (
    admixtools_graphs,
    bpp_networks,
    demes_topology,
    extended_newick,
    treemix_graphs,
)
from coalkit.formats.graphs.extended_newick import format_graph as format_graph
from coalkit.formats.graphs.extended_newick import network_listing
from coalkit.formats.graphs.graph_text import Listing
from coalkit.formats.names import match_names
from coalkit.formats.tables.table import Row, read_rows
from coalkit.formats.text import FilePath, open_text
from coalkit.formats.trees.newick import Network
from coalkit.formats.trees.tree_files import scan_trees
from coalkit.models.graph_edges import NamedGraph, graph_of_edges, repeats, restrict
from coalkit.models.population_graph import PopulationGraph
from coalkit.models.tree import Tree

MAX_CHARACTERS = 50_000_000

GraphSource = FilePath | Tree
"""A path, the text of a file, or a tree."""

_COMMENT_LINE = re.compile(r"^[ \t]*#(?!NEXUS).*", re.MULTILINE | re.IGNORECASE)


def read_graphs(source: GraphSource) -> list[NamedGraph]:
    """Each graph of a file, with the names of its populations. A tree is a graph without admixture.

    The formats are Newick and NEXUS, plain, extended or BPP's; TreeMix's .treeout, or either of its
    .vertices and .edges; qpGraph's; the edge lists of ADMIXTOOLS 2; and demes models. Lengths stay in the
    file's own unit, and those of BPP and demes are unknown.
    """
    return [graph for _, _, graph in _located_graphs(source)]


def read_graphs_on(source: GraphSource, populations: Sequence[str]) -> list[PopulationGraph]:
    """Each graph on just these populations and in their order, with names matched as in all other files."""
    graphs = []
    for path, line, graph in _located_graphs(source):
        with located(path, line):
            graphs.append(on_populations(graph, populations))
    return graphs


def on_populations(named: NamedGraph, populations: Sequence[str]) -> PopulationGraph:
    graph, names = named
    matched = match_names(populations, names)
    return restrict(graph, names, [matched.get(name, name) for name in populations])


def read_models(source: GraphSource) -> list[tuple[FilePath | None, int | None, Tree | NamedGraph]]:
    """Each with its file and line. Plain trees stay as they were written, with any polytomies."""
    if isinstance(source, Tree):
        return [(None, None, source)]
    text, path = _load(source)
    if _other_listings(text, path) is not None:
        return list(_located_graphs(source))
    return [(path, line, tree) for line, tree in scan_trees(io.StringIO(text), path)]


def holds_plain_trees(source: GraphSource) -> bool:
    """Whether this is for the readers of trees. A qpGraph file is not, even if it has no admixture."""
    return isinstance(source, Tree) or _other_listings(*_load(source)) is None


def measures_drift(source: FilePath) -> bool:
    """Whether the lengths are TreeMix's drift or f2, and so not coalescent units."""
    return any(listing.is_drift for listing in _other_listings(*_load(source)) or ())


def _located_graphs(source: GraphSource) -> Iterator[tuple[FilePath | None, int | None, NamedGraph]]:
    path = None
    if isinstance(source, Tree):
        listings = [network_listing(Network(source, {}, {}), None)]
    else:
        text, path = _load(source)
        listings = _other_listings(text, path) or [
            network_listing(Network(tree, {}, {}), line) for line, tree in scan_trees(io.StringIO(text), path)
        ]
    for edges, names, line, _ in listings:
        with located(path, line):
            if "" in names.values():
                raise InputError("a tip of the graph has no name; look for a stray comma")
            if twice := repeats(names.values()):
                raise InputError(f"the graph names {some_of(twice)} twice; name each population once")
            if not names:
                raise InputError("the graph has no tips; list its edges, each from a parent to a child")
            graph = graph_of_edges(edges, list(names))
        yield path, line, (graph, tuple(names.values()))


def _other_listings(text: str, path: FilePath | None) -> list[Listing] | None:
    """None for plain Newick or NEXUS, and for what is no known format."""
    content = _COMMENT_LINE.sub("", text)
    if demes_topology.is_demes(content):
        return demes_topology.read_demes(text, path)
    if treemix_graphs.is_one_of_pair(content):
        return [treemix_graphs.read_pair(content, path)]
    if treemix_graphs.is_treeout(content):
        return list(treemix_graphs.read_treeout(text, path))
    if admixtools_graphs.is_qpgraph(content):
        return [admixtools_graphs.read_qpgraph(text, path)]
    if "(" not in content:
        rows = list(read_rows(path)) if path else _text_rows(content)
        is_table = len(rows) > 1 and len(rows[0].fields) > 1
        return [admixtools_graphs.read_edge_list(rows, path)] if is_table else None
    if bpp_networks.may_be_bpp(text):
        text = bpp_networks.without_thetas(text)
    elif not extended_newick.may_be_extended(text):
        return None
    networks = list(extended_newick.scan_networks(text, path))
    if not extended_newick.is_report(text) and not any(
        each.copies or each.proportions or bpp_networks.is_bpp(each) for _, each in networks
    ):
        return None
    listings = []
    for line, network in networks:
        with located(path, line):
            listed = bpp_networks.bpp_listing if bpp_networks.is_bpp(network) else network_listing
            listings.append(listed(network, line))
    return listings


def _text_rows(text: str) -> list[Row]:
    lines = enumerate(text.replace(",", " ").split("\n"), 1)
    return [Row(number, line.split()) for number, line in lines if line.strip()]


def _load(source: FilePath) -> tuple[str, FilePath | None]:
    """The text, and its path unless the source is itself the text."""
    is_text = isinstance(source, str) and re.search(r"\n|^\s*[(\[]|;\s*$", source)
    # pathlib raises on a name that is too long for a file.
    if is_text and not os.path.exists(source):  # noqa: PTH110
        text, path = str(source).removeprefix("\ufeff").replace("\r\n", "\n"), None
    else:
        with open_text(source) as stream:
            text, path = stream.read(MAX_CHARACTERS + 1), source
    if len(text) > MAX_CHARACTERS:
        raise LimitError(f"a file of graphs may have {MAX_CHARACTERS:,} characters; give fewer graphs", path)
    return text, path


@contextmanager
def located(path: FilePath | None, line: int | None) -> Iterator[None]:
    """Give an error that is raised within its place."""
    try:
        yield
    except InputError as error:
        raise type(error)(str(error), path, line) from None
