"""Takes spaced local trees of tree sequences as gene trees."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from coalkit.account import Account
from coalkit.counts import Count, LeftOut
from coalkit.data.haplotypes.windows import DEFAULT_MAX_LOCI, ENOUGH_LOCI, SPACINGS, evenly
from coalkit.data.options import InputOptions
from coalkit.data.samples import Ages, choose_samples
from coalkit.errors import InputError, some_of
from coalkit.formats.tables.bed import Interval, contig_key, read_bed
from coalkit.formats.text import FilePath
from coalkit.formats.trees.tree_sequence import TreeSequenceFile
from coalkit.models.gene_tree import GeneTree

SAME_AGE = 2e-4
"""As a share of the oldest node's age, which is some ten coalescent units. So the few generations that
overlap in a forward simulation are one time, and move a length by about 0.002 at most."""


class LocalTrees(NamedTuple):
    populations: tuple[str, ...]
    trees: list[GeneTree]
    """A leaf's taxon is its position in `populations`."""
    places: list[Interval]
    """The span of each tree, on a contig named after its file."""


def read_tree_sequence_loci(paths: Sequence[FilePath], options: InputOptions, account: Account) -> LocalTrees:
    """Each file is a contig. No local tree is taken twice."""
    contigs = [Path(path).stem for path in paths]
    if len(set(contigs)) < len(contigs):
        contigs = [str(path) for path in paths]
    # Only one file is held at a time, since each can fill much of the memory.
    file = TreeSequenceFile(paths[0])
    lengths = [file.length, *(TreeSequenceFile(path).length for path in paths[1:])]
    if options.populations is None and not file.population_of:
        raise InputError(
            f"its samples have no populations; add --populations, for samples {some_of(list(file.nodes_of))}",
            paths[0],
        )
    ages = Ages(file.age_of, SAME_AGE * file.oldest_node)
    samples = choose_samples(
        list(file.nodes_of), options, account, own_populations=file.population_of, ages=ages
    )
    wanted = (
        _spaced(lengths, options, account)
        if options.loci is None
        else _midpoints(contigs, lengths, options, account)
    )
    result = LocalTrees(samples.populations, [], [])
    for number, (path, contig, positions) in enumerate(zip(paths, contigs, wanted, strict=True)):
        file = TreeSequenceFile(path) if number else file
        if absent := [name for name in samples.population_of if name not in file.nodes_of]:
            raise InputError(f"this file lacks {some_of(absent)}; all files must hold the same samples", path)
        nodes = [node for name in samples.population_of for node in file.nodes_of[name]]
        taxa = np.array([taxon for name, taxon in samples.population_of.items() for _ in file.nodes_of[name]])
        previous = None
        for left, right, tree in file.local_trees(positions, nodes, taxa):
            if tree is None:
                account.count(LeftOut.NO_LOCAL_TREE)
            elif left == previous:
                account.count(LeftOut.SAME_LOCAL_TREE)
            else:
                start, end = math.floor(left), math.ceil(right)
                result.trees.append(
                    tree if options.rooted is not False else tree._replace(may_root=tree.taxon < 0)
                )
                result.places.append(Interval(contig, start, end, f"{contig}:{left + 1:.15g}-{right:.15g}"))
            previous = left
    if not result.trees:
        raise InputError(
            "no local tree joins all the samples under one root; recapitate a forward simulation first",
            paths[0],
        )
    return result


def _spaced(lengths: list[float], options: InputOptions, account: Account) -> list[list[float]]:
    """Evenly spaced positions in each file, and at least one."""
    total, max_loci = sum(lengths), options.max_loci or DEFAULT_MAX_LOCI
    spacing = options.spacing
    step = min(total / (options.max_loci or ENOUGH_LOCI), SPACINGS[0]) if spacing is None else spacing
    step = max(step, total / max_loci)
    account.count(Count.SPACING, math.floor(step))
    counts = [max(math.floor(length / step + 1e-9), 1) for length in lengths]
    places = [(file, number) for file, count in enumerate(counts) for number in range(count)]
    # Many short files are separate loci, which are all kept unless the user set a limit.
    kept = evenly(places, options.max_loci or len(places))
    positions: list[list[float]] = [[] for _ in lengths]
    for file, number in kept:
        positions[file].append((number + 0.5) * lengths[file] / counts[file])
    return positions


def _midpoints(
    contigs: list[str], lengths: list[float], options: InputOptions, account: Account
) -> list[list[float]]:
    assert options.loci is not None
    listed = read_bed(options.loci, account)
    intervals = listed[: options.max_loci]
    account.count(LeftOut.PAST_MAX_LOCI, len(listed) - len(intervals))
    keys = [contig_key(contig) for contig in contigs]
    if len(keys) == len({contig_key(interval.contig) for interval in intervals}) == 1:
        keys = [contig_key(intervals[0].contig)]
    positions: list[list[float]] = [[] for _ in contigs]
    for contig, start, end, _ in intervals:
        if contig_key(contig) not in keys or (start + end) / 2 >= lengths[keys.index(contig_key(contig))]:
            raise InputError(
                f"{contig}:{start + 1}-{end} is not within a tree sequence; "
                f"contigs are named after the files: {some_of(contigs)}",
                options.loci,
            )
        positions[keys.index(contig_key(contig))].append((start + end) / 2)
    return [sorted(each) for each in positions]
