"""The output of ms, and of the simulators that copy its format."""

import itertools
import re
from collections.abc import Iterator
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from coalkit.errors import InputError
from coalkit.formats.genotypes.ms_command import (
    Command,
    SampleSet,
    check_size,
    parse_command,
    writes_only_trees,
)
from coalkit.formats.tables.table import MAX_TITLE_ROWS
from coalkit.formats.text import FilePath, open_text
from coalkit.formats.trees.newick import TreeSyntaxError, scan_tree
from coalkit.models.tree import Tree

_SEGSITES = re.compile(r"segsites:\s*(\d{1,9})$", re.IGNORECASE)
_SPAN = re.compile(r"\[(\d{1,15}(?:\.\d*)?(?:e[-+]?\d{1,2})?)\]")
_OTHER_LINES = ("positions:", "prob:", "time:", "sfs:", "{", "#")


Content = TypeVar("Content")


class MsOutput(NamedTuple, Generic[Content]):
    num_haplotypes: int
    batches: list[SampleSet] | None
    """The haplotypes of each population, if the command on the first line tells."""
    replicates: list[Content]


class _Replicate(NamedTuple):
    line: int
    sites: int | None
    rows: list[str]
    trees: list[tuple[int, str]]


def read_ms(path: FilePath) -> MsOutput[NDArray[np.int8]]:
    """Each replicate is shaped (sites, haplotypes), with 0 for the ancestral allele."""
    command, replicates = _read(path, keep_trees=False)
    size = command.num_haplotypes if command else max(len(replicate.rows) for replicate in replicates)
    check_size(size, path)
    return MsOutput(
        size, command.batches if command else None, [_alleles(each, size, path) for each in replicates]
    )


def holds_only_trees(path: FilePath) -> bool:
    """Whether the file is the output of a run with -T and no mutations."""
    with open_text(path) as stream:
        lines = iter(lambda: stream.readline(10_000), "")
        return any(map(writes_only_trees, itertools.islice(filter(str.strip, lines), MAX_TITLE_ROWS)))


def read_ms_trees(path: FilePath) -> MsOutput[Tree]:
    """A rooted tree for each replicate, with leaves 1, 2, ...; with recombination, the one at its middle."""
    command, replicates = _read(path, keep_trees=True)
    if command is None:
        raise InputError("the first line must be the simulator's command", path)
    size = command.num_haplotypes
    return MsOutput(size, command.batches, [_middle_tree(each, size, path) for each in replicates])


def _read(path: FilePath, keep_trees: bool) -> tuple[Command | None, list[_Replicate]]:
    command, replicates = None, []
    with open_text(path) as stream:
        lines = ((number, text.strip()) for number, text in enumerate(stream, 1))
        for number, text in lines:
            if text.startswith("//"):
                replicates = list(_replicates(lines, number, path, keep_trees))
            elif command is None:
                command = parse_command(text, path)
    if not replicates:
        raise InputError("there is no replicate; in ms output each starts with a line '//'", path)
    if command and len(replicates) < command.num_replicates:
        raise InputError(
            f"the command asks for {command.num_replicates} replicates, but {len(replicates)} follow; the "
            "file may be cut off. If that is meant, change the number on the first line",
            path,
        )
    return command, replicates


def _replicates(
    lines: Iterator[tuple[int, str]], start: int, path: FilePath, keep_trees: bool
) -> Iterator[_Replicate]:
    replicate = _Replicate(start, None, [], [])
    for number, text in lines:
        if text.startswith("//"):
            yield replicate
            replicate = _Replicate(number, None, [], [])
        elif found := _SEGSITES.match(text):
            replicate = replicate._replace(sites=int(found[1]))
        elif text.startswith(("(", "[")):
            if keep_trees:
                replicate.trees.append((number, text))
        elif not text or text.lower().startswith(_OTHER_LINES):
            continue
        elif len(text) == replicate.sites and not text.strip("01"):
            replicate.rows.append(text)
        else:
            haplotype = f"a haplotype of {replicate.sites} zeros and ones"
            expected = "a tree" if keep_trees else "'segsites: N'" if replicate.sites is None else haplotype
            raise InputError(
                f"expected {expected}; the file may be cut off. Give each run of ms as a file of its own",
                path,
                number,
            )
    yield replicate


def _alleles(replicate: _Replicate, size: int, path: FilePath) -> NDArray[np.int8]:
    if replicate.sites is None:
        raise InputError("this replicate has no 'segsites:' line; run ms with -t or -s", path, replicate.line)
    if replicate.sites and (len(replicate.rows) != size or not size):
        raise InputError(
            f"this replicate has {len(replicate.rows)} haplotypes, not {size or 'two or more'}; "
            "the file may be cut off",
            path,
            replicate.line,
        )
    digits = np.frombuffer("".join(replicate.rows).encode(), dtype=np.int8) - ord("0")
    return digits.reshape(size, replicate.sites).T.copy()


def _middle_tree(replicate: _Replicate, size: int, path: FilePath) -> Tree:
    """A tree is chosen by position, since those that span few sites tend to be the deep ones."""
    if not replicate.trees:
        raise InputError("this replicate has no tree; the file may be cut off", path, replicate.line)
    ends = np.cumsum([float(span[1]) if (span := _SPAN.match(text)) else 1 for _, text in replicate.trees])
    line, text = replicate.trees[int(ends.searchsorted(ends[-1] / 2))]
    try:
        tree, _ = scan_tree(text, 0)
    except TreeSyntaxError as fault:
        raise fault.located(text, path, line) from None
    # discoal counts its haplotypes from 0.
    first = 0 if "0" in tree.leaf_names() else 1
    name = {str(first + number): str(number + 1) for number in range(size)}
    if sorted(tree.leaf_names()) != sorted(name):
        raise InputError(f"this tree's leaves are not the {size} haplotypes, by number", path, line)
    labels = (name[label] if leaf else "" for label, leaf in zip(tree.label, tree.is_leaf(), strict=True))
    return Tree(tree.parent, tree.length, tuple(labels), True)
