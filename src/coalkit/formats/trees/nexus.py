"""The commands of a NEXUS file that concern trees."""

import re

from coalkit.formats.names import fold_name
from coalkit.formats.trees.newick import (
    COMMENT,
    GAP,
    QUOTED,
    TreeSyntaxError,
    UnfinishedError,
    scan_tree,
    unquote,
)
from coalkit.models.tree import Tree

_WORD = rf"{QUOTED}|[^\s\[;,]++"
_COMMAND = re.compile(rf"(?:\s++|,|{COMMENT}|{_WORD})*+;")
_WORDS = re.compile(rf"{COMMENT}|({_WORD}|,)")
_TREE_HEAD = re.compile(rf"(u?)tree\b{GAP}\*?{GAP}(?:{QUOTED}|[^=\[(;]*+){GAP}=", re.IGNORECASE)


class NexusScanner:
    """Takes commands one at a time, so that a long or unfinished posterior sample can be read."""

    def __init__(self) -> None:
        self._block = ""
        self._numbered: dict[str, str] = {}
        self._translated: dict[str, str] = {}

    def scan(self, text: str, start: int) -> tuple[Tree | None, int]:
        """Read one command, and return its tree if it has one, with the position after it."""
        if head := _TREE_HEAD.match(text, start):
            tree, end = scan_tree(text, head.end())
            rooted = False if head[1] else tree.rooted
            return Tree(tree.parent, tree.length, self._labels(tree), rooted), end
        command = _COMMAND.match(text, start)
        if command is None:
            raise UnfinishedError("a NEXUS command or comment never ends; the file may be cut off", start)
        name, *words = [word for word in _WORDS.findall(command[0]) if word] or [""]
        match name.lower():
            case "begin":
                self._block, self._translated = "".join(words).lower(), {}
            case "taxlabels":
                self._number([unquote(word) for word in words])
            case "translate" if self._block == "trees":
                self._translated = _translation(words, start)
            case "tree" | "utree":
                raise TreeSyntaxError("a TREE command must read: tree NAME = ((A,B),C);", start)
        return None, command.end()

    def _number(self, taxa: list[str]) -> None:
        """A tree may give a taxon by its place in TAXLABELS, unless that number is itself a name."""
        self._numbered = {str(place): name for place, name in enumerate(taxa, 1)}
        self._numbered.update((name, name) for name in taxa)

    def _labels(self, tree: Tree) -> tuple[str, ...]:
        # Only leaves are translated: an inner node's `1` is a support.
        return tuple(
            self._translated.get(fold_name(label)) or self._numbered.get(label, label) if is_leaf else label
            for label, is_leaf in zip(tree.label, tree.is_leaf().tolist(), strict=True)
        )


def _translation(words: list[str], position: int) -> dict[str, str]:
    table: dict[str, str] = {}
    entry: list[str] = []
    for word in [*words, ","]:
        if word != ",":
            entry.append(unquote(word))
        elif entry:
            if len(entry) != 2 or fold_name(entry[0]) in table:
                raise TreeSyntaxError(
                    f"the TRANSLATE entry {' '.join(entry)[:60]!r} must be a new key and one name; "
                    "put commas between entries, and single quotes around a name with spaces",
                    position,
                )
            table[fold_name(entry[0])] = entry[1]
            entry = []
    return table
