"""Streams the trees of a Newick or NEXUS file."""

import re
from collections.abc import Iterator
from typing import TextIO

from coalkit.errors import InputError
from coalkit.formats.text import FilePath, open_text
from coalkit.formats.trees.newick import GAP, TreeSyntaxError, UnfinishedError, scan_tree, skip_gap
from coalkit.formats.trees.nexus import NexusScanner
from coalkit.models.tree import Tree

BLOCK_CHARACTERS = 1 << 20
MAX_TITLE_LINES = 20

_NEXUS = re.compile(rf"{GAP}#NEXUS\b", re.IGNORECASE)
# Joining files with `cat` leaves their byte-order marks between the trees.
_FILLER = re.compile(r"#[^\n]*|[;\ufeff]")
# A title has no semicolon at its end, and no comma inside or after a round bracket.
_TITLE = re.compile(
    r"[^\n()\[;][^\n();]*+(?:\([^\n(),]*+\)[^\n(),;]*+)*+(?:;[^\n()]*+(?<![;\s]))?$", re.MULTILINE
)
MIGRATION = re.compile(r"(-?\d[\d.eE+-]*+)(?:[ \t]++(?:NA|-?nan|-?inf|[<-]?\d[\d.eE+-]*+)){3}[ \t]++(?=\S)")
"""How a line of TreeMix's .treeout starts: a weight, its jackknife estimate and error, and a p-value."""
_NOT_TREES = "no trees found; give Newick, such as ((A,B),C);, or NEXUS with a TREES block"


def read_located_trees(path: FilePath) -> Iterator[tuple[int, Tree]]:
    """Yield each tree with the line on which it starts. A file without trees is an error."""
    with open_text(path) as stream:
        yield from scan_trees(stream, path)


def scan_trees(stream: TextIO, path: FilePath | None) -> Iterator[tuple[int, Tree]]:
    """Like `read_located_trees`, from text that is already open. `path` is only for messages."""
    scanner = _Scanner()
    text, position = "", 0
    line, counted = 1, 0
    at_end = False
    while True:
        start = skip_gap(text, position)
        if at_end and start == len(text):
            break
        try:
            if start == len(text):
                raise UnfinishedError("", start)
            tree, end = scanner.scan(text, position, start)
            if tree is not None and not at_end and skip_gap(text, end) == len(text):
                raise UnfinishedError("the root's length may follow on the next line", end)
        except TreeSyntaxError as fault:
            if at_end or not isinstance(fault, UnfinishedError):
                raise fault.located(text, path, line - text.count("\n", 0, counted)) from None
            # Whole lines are kept, for the columns in messages. Doubling keeps rereading linear.
            kept = text.rfind("\n", 0, counted) + 1
            more = stream.read(max(BLOCK_CHARACTERS, len(text) - kept)) + stream.readline()
            text, position, counted = text[kept:] + more, position - kept, counted - kept
            at_end = not more
            continue
        line += text.count("\n", counted, start)
        position, counted = end, start
        if tree is not None:
            scanner.has_trees = True
            yield line, tree
    if not scanner.has_trees:
        raise InputError(_NOT_TREES if text else "the file is empty; give one that holds trees", path)


class _Scanner:
    """Tells trees from the titles, comment lines and NEXUS commands around them."""

    def __init__(self) -> None:
        self.has_trees = False
        self._titles = 0
        self._nexus: NexusScanner | None = None

    def scan(self, text: str, position: int, start: int) -> tuple[Tree | None, int]:
        """Read the item at `start`. The comments from `position` up to there belong to it."""
        if text[start] != "(" or self._nexus:
            if _NEXUS.match(text, start):
                self._nexus = NexusScanner()
                return None, start + len("#NEXUS")
            if filler := _FILLER.match(text, start):
                return None, filler.end()
            if self._nexus:
                return self._nexus.scan(text, start)
            if self.has_trees and MIGRATION.match(text, start):
                cause = "this is a migration edge of a TreeMix graph, but only a tree can be used here"
                raise TreeSyntaxError(cause, start)
            if title := _TITLE.match(text, start):
                self._titles += 1
                if self.has_trees:
                    raise TreeSyntaxError("this line is not a tree; remove it, or start it with '#'", start)
                if self._titles > MAX_TITLE_LINES:
                    raise TreeSyntaxError(_NOT_TREES, start)
                return None, title.end()
        tree, end = scan_tree(text, position)
        if len(tree.label) == 1 and text[end - 1] != ";":
            raise TreeSyntaxError(
                "this is a name, not a tree; remove any quotes around the whole tree", start
            )
        return tree, end


def read_trees(path: FilePath) -> Iterator[Tree]:
    """Yield the trees of a Newick or NEXUS file, plain or gzipped; `-` is standard input."""
    return (tree for _, tree in read_located_trees(path))


def read_tree(path: FilePath) -> Tree:
    """Read a file that holds exactly one tree."""
    trees = read_located_trees(path)
    _, tree = next(trees)
    for line, _ in trees:
        raise InputError("a second tree starts here; give a file with just one", path, line)
    return tree
