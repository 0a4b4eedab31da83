"""tskit tree sequences: their samples, and their local trees as gene trees."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from coalkit.arrays import Integers
from coalkit.errors import InputError
from coalkit.formats.text import FilePath, regular_file
from coalkit.models.gene_tree import GeneTree
from coalkit.models.gene_tree_edits import restrict

_NAME_KEYS = ("name", "individual_id", "sample_id", "variant_data_sample_id", "id")


class LocalTree(NamedTuple):
    left: float
    right: float
    """The tree holds from `left`, counted from 0, up to but excluding `right`."""
    tree: GeneTree | None
    """None where there are no data, or the samples have not all coalesced."""


class TreeSequenceFile:
    def __init__(self, path: FilePath) -> None:
        import tskit

        try:
            self._sequence = tskit.load(regular_file(path))
        except (tskit.FileFormatError, tskit.LibraryError, EOFError) as error:
            raise InputError(
                f"the tree sequence cannot be read; it may be cut off or compressed ({error})", path
            ) from None
        self.length = self._sequence.sequence_length
        self.nodes_of: dict[str, list[int]] = {}
        """A sample is an individual, named by its metadata or as in tskit's VCFs, or else a node."""
        self.population_of: dict[str, str] = {}
        self._name_samples()
        time = self._sequence.nodes_time
        self.age_of = {name: float(time[nodes].max()) for name, nodes in self.nodes_of.items()}
        self.oldest_node = float(time.max(initial=0))

    def _name_samples(self) -> None:
        sequence = self._sequence
        individuals = _names(sequence.individuals(), "tsk_")
        populations = _names(sequence.populations(), "pop_")
        for node in sequence.samples().tolist():
            individual, population = sequence.nodes_individual[node], sequence.nodes_population[node]
            name = f"n{node}" if individual < 0 else individuals[individual]
            self.nodes_of.setdefault(name, []).append(node)
            if population >= 0:
                self.population_of[name] = populations[population]

    def local_trees(
        self, positions: Iterable[float], nodes: list[int], taxa: Integers
    ) -> Iterator[LocalTree]:
        """The rooted tree of `nodes` at each position. A node without data there is left out."""
        import tskit

        # Simplifying numbers the nodes from 0 in the order given, and refuses migration records.
        tables = self._sequence.dump_tables()
        tables.migrations.clear()
        tables.edges.drop_metadata()
        tables.simplify(nodes, record_provenance=False)
        tree = tskit.Tree(tables.tree_sequence())
        for position in positions:
            tree.seek(position)
            roots = [root for root in tree.roots if tree.num_children(root)]
            left, right = tree.interval
            yield LocalTree(left, right, _gene_tree(tree, roots[0], taxa) if len(roots) == 1 else None)


def _gene_tree(tree: Any, root: int, taxa: Integers) -> GeneTree:
    """A sample may be an ancestor of others, so each becomes a new leaf below its node."""
    nodes = tree.postorder(root)
    samples = np.flatnonzero(nodes < len(taxa))
    by_id = np.argsort(nodes)
    above = by_id[np.searchsorted(nodes, tree.parent_array[nodes[:-1]], sorter=by_id)]
    parent = np.append(np.concatenate([samples, above]) + len(samples), -1)
    taxon = np.append(taxa[nodes[samples]], np.full(len(nodes), -1))
    return restrict(GeneTree(parent, taxon, parent < 0), taxon >= 0)


def _names(rows: Iterable[Any], prefix: str) -> list[str]:
    """The names in the metadata if they tell the rows apart, or else numbers."""
    names = [_name(row.metadata) or f"{prefix}{row.id}" for row in rows]
    return names if len(set(names)) == len(names) else [f"{prefix}{number}" for number in range(len(names))]


def _name(metadata: Any) -> str:
    # Without a schema, metadata are bytes, by custom JSON.
    if isinstance(metadata, bytes):
        try:
            metadata = json.loads(metadata)
        except ValueError:
            return ""
    if not isinstance(metadata, dict):
        return ""
    return next((str(metadata[key]) for key in _NAME_KEYS if metadata.get(key) is not None), "")
