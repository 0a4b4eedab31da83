"""Which populations the loci relate to each other. A tree can say nothing of the rest."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from coalkit.account import Account
from coalkit.arrays import Booleans, Integers
from coalkit.counts import Count, LeftOut
from coalkit.data.haplotypes.locus import Locus
from coalkit.data.loading import LoadedLoci
from coalkit.errors import InputError, some_of
from coalkit.formats.input_kind import InputKind
from coalkit.models.gene_tree import GeneTree
from coalkit.models.gene_tree_edits import restrict

NAMED_SETS = 5


def linked_sets(loci: Iterable[Integers], num_populations: int) -> list[list[int]]:
    """The sets that chains of shared loci join. Each locus is given as the populations that it has."""
    label = np.arange(num_populations)
    for present in loci:
        if len(present):
            label[np.isin(label, label[present])] = label[present].min()
        if not label.any():
            break
    return [np.flatnonzero(label == each).tolist() for each in np.unique(label)]


def placed_populations(loci: Iterable[Integers], populations: Sequence[str]) -> Booleans:
    """Those that share a locus with another. Sets that share none with each other are refused."""
    sets = [each for each in linked_sets(loci, len(populations)) if len(each) > 1]
    if len(sets) > 1:
        named = "; ".join(some_of([populations[number] for number in each]) for each in sets[:NAMED_SETS])
        raise InputError(
            f"no locus links these {len(sets):,} sets of populations, so the data cannot join them in one "
            f"tree: {named}{'; ...' * (len(sets) > NAMED_SETS)}. Analyse each set by itself with --only, or "
            "add loci that they share"
        )
    # With no link at all, leaving everyone out would hide the real trouble, which is the lack of data.
    return np.isin(np.arange(len(populations)), sets[0]) if sets else np.ones(len(populations), dtype=bool)


def note_unplaced(populations: Sequence[str], placed: Booleans, account: Account) -> None:
    unplaced = [name for name, is_placed in zip(populations, placed, strict=True) if not is_placed]
    account.count(LeftOut.UNPLACED_POPULATIONS, len(unplaced))
    account.warn(
        "Populations that share no informative locus with another cannot be placed, and are left out: "
        f"{some_of(unplaced, 50)}."
    )


def placed_loci(loaded: LoadedLoci) -> LoadedLoci:
    """The same loci, without the populations that none of them places."""
    placed = placed_populations(_informative(loaded), loaded.populations)
    if placed.all():
        return loaded
    # The last entry keeps an inner node's -1 as it is.
    number = np.append(np.where(placed, placed.cumsum() - 1, -1), -1)
    if loaded.haplotypes is not None:
        loaded = with_loci(loaded, [_locus_of(locus, number) for locus in loaded.haplotypes])
    account = Account(Counter(loaded.summary), list(loaded.warnings))
    note_unplaced(loaded.populations, placed, account)
    return replace(
        loaded,
        populations=tuple(itertools.compress(loaded.populations, placed)),
        gene_trees=loaded.gene_trees and [_tree_of(tree, number) for tree in loaded.gene_trees],
        summary=dict(account.counts),
        warnings=account.warnings,
    )


def with_loci(loaded: LoadedLoci, loci: list[Locus]) -> LoadedLoci:
    """In place of the same loci with more haplotypes, and counted afresh."""
    account = Account(Counter(loaded.summary))
    usable = [len(locus.population) > 1 for locus in loci]
    kept = list(itertools.compress(loci, usable))
    account.count(LeftOut.LONE_HAPLOTYPE_LOCI, len(loci) - len(kept))
    # A VCF's haplotypes are named after their sample and copy, and any other is a sample by itself.
    names_left = {name for locus in kept for name in locus.haplotype_names}
    is_vcf = loaded.kind is InputKind.VCF
    account.counts[Count.SAMPLES_USED] = len(
        {name.rpartition("_")[0] if is_vcf else name for name in names_left}
    )
    account.counts[Count.LOCI_USED] = len(kept)
    account.counts[Count.INVARIANT_LOCI] = sum(not len(locus.alleles) for locus in kept)
    account.counts[Count.SITES_USED] = sum(len(locus.alleles) for locus in kept)
    account.counts[Count.POLARISED_SITES] = sum(int(locus.polarised.sum()) for locus in kept)
    names = list(itertools.compress(loaded.names, usable))
    return replace(
        loaded,
        haplotypes=kept,
        summary=dict(account.counts),
        names=names,
        positions=list(itertools.compress(loaded.positions, usable)),
    )


def _informative(loaded: LoadedLoci) -> Iterator[Integers]:
    """A star has the same probability under every population tree, and so links nothing."""
    for tree in loaded.gene_trees or []:
        if _has_split(tree):
            yield tree.taxon[tree.taxon >= 0]
    for locus in loaded.haplotypes or []:
        if len(locus.population) > 2:
            yield locus.population[(locus.alleles >= 0).any(axis=0)]


def _has_split(tree: GeneTree) -> bool:
    inner = np.count_nonzero(tree.taxon < 0)
    # Without a root, (A,(B,C,D)) is a star too.
    if inner == 2 and tree.may_root.sum() == 2:
        return bool(np.count_nonzero(tree.parent == len(tree.parent) - 1) > 2)
    return bool(inner > 1)


def _tree_of(tree: GeneTree, number: Integers) -> GeneTree:
    taxon = number[tree.taxon]
    if np.array_equal(taxon < 0, tree.taxon < 0):
        return tree._replace(taxon=taxon.astype(tree.taxon.dtype))
    kept = restrict(tree, taxon >= 0)
    return kept._replace(taxon=number[kept.taxon].astype(tree.taxon.dtype))


def _locus_of(locus: Locus, number: Integers) -> Locus:
    kept = locus.of_haplotypes(number[locus.population] >= 0)
    return replace(kept, population=number[kept.population])
