"""The perfect phylogeny of a locus (Gusfield 1991), from sites of which any share may be polarised.

A set of haplotypes is a Python integer with one bit for each.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Integers
from coalkit.data.haplotypes.locus import Locus
from coalkit.data.sites import Alleles
from coalkit.errors import LimitError
from coalkit.models.gene_tree import GeneTree

MAX_PATTERNS = 5_000

# The carriers of allele 1, and whether that allele is known to be derived.
Pattern = tuple[int, bool]

_BITS = 1 << np.arange(62, dtype=np.int64)


class Phylogeny(NamedTuple):
    tree: GeneTree
    """A leaf's taxon is its column in the locus. Haplotypes with many missing calls may be absent."""
    informative_sites: int
    """Complete sites that say something about the topology or its root."""
    conflicting_sites: int
    """Those of the informative sites that were removed to make a tree possible."""
    incomplete_sites: int = 0
    """Sites that were set aside because a haplotype in the tree has no call there."""


def perfect_phylogeny(locus: Locus, haplotypes: Integers | None = None) -> Phylogeny:
    """Build the tree of the given columns of `locus`, or of all of them.

    The result depends on the order of the sites, but not on the order or names of the haplotypes.
    """
    columns = np.arange(len(locus.population)) if haplotypes is None else np.asarray(haplotypes)
    alleles = locus.alleles if haplotypes is None else locus.alleles.take(columns, axis=1)
    polarised = locus.polarised
    if alleles.size and alleles.min() < 0:
        sites, kept = _complete_part(alleles)
        alleles, polarised, columns = alleles[np.ix_(sites, kept)], polarised[sites], columns[kept]
    everyone = (1 << len(columns)) - 1
    copies = _informative_patterns(_carriers(alleles), polarised.tolist(), everyone)
    if len(copies) > MAX_PATTERNS:
        raise LimitError(
            f"locus {locus.name} has {len(copies):,} different informative sites, and the limit is "
            f"{MAX_PATTERNS:,}; so long a locus has recombined, so cut it into shorter ones"
        )
    compatible = _without_conflicts(copies, everyone)
    informative = sum(copies.values())
    return Phylogeny(
        _tree(_clades(compatible, everyone), columns),
        informative,
        informative - sum(map(copies.__getitem__, compatible)),
        len(locus.alleles) - len(alleles),
    )


def _complete_part(alleles: Alleles) -> tuple[Integers, Integers]:
    """Sites and haplotypes without a missing call, giving up the gappiest haplotypes if that saves more.

    Haplotypes with equally many gaps stay or go together, so their order cannot matter.
    """
    missing = alleles < 0
    gaps = missing.sum(axis=0)
    # A site is complete once every haplotype with as many gaps as its least gappy offender has gone.
    least_offender = np.where(missing, gaps, len(alleles) + 1).min(axis=1)
    allowed = np.unique(gaps)[::-1]
    num_haplotypes = np.searchsorted(np.sort(gaps), allowed, side="right")
    num_sites = len(alleles) - np.searchsorted(np.sort(least_offender), allowed, side="right")
    # Two haplotypes have no topology, so they count for nothing.
    best = allowed[np.argmax(np.maximum(num_haplotypes - 2, 0) * num_sites)]
    return np.flatnonzero(least_offender > best), np.flatnonzero(gaps <= best)


def _carriers(alleles: Alleles) -> list[int]:
    if alleles.shape[1] <= len(_BITS):
        return alleles.dot(_BITS[: alleles.shape[1]]).tolist()
    return [
        int.from_bytes(row, "little") for row in np.packbits(alleles, axis=1, bitorder="little").copy("C")
    ]


def _informative_patterns(carriers: list[int], polarised: list[bool], everyone: int) -> dict[Pattern, int]:
    """Count equal sites, in order of first appearance. A split is named by the side without bit 0."""
    size = everyone.bit_length()
    copies: dict[Pattern, int] = {}
    for (members, is_clade), count in Counter(zip(carriers, polarised, strict=True)).items():
        if 2 <= members.bit_count() <= size - 2 + is_clade:
            pattern = (members ^ everyone if members & 1 and not is_clade else members, is_clade)
            copies[pattern] = copies.get(pattern, 0) + count
    return copies


def _without_conflicts(copies: dict[Pattern, int], everyone: int) -> list[Pattern]:
    """Remove the site in most conflicts until none is left; of equals, the rarer, then the earlier.

    Two sites conflict if they show all four pairs of alleles. If both are polarised, the ancestor
    supplies the pair 00.
    """
    patterns, weight = list(copies), list(copies.values())
    incompatible: dict[int, list[int]] = {}
    for one, (members, is_clade) in enumerate(patterns):
        for other in range(one):
            others, other_is_clade = patterns[other]
            shared = members & others
            if (
                shared
                and shared != members
                and shared != others
                and (members | others != everyone or (is_clade and other_is_clade))
            ):
                incompatible.setdefault(one, []).append(other)
                incompatible.setdefault(other, []).append(one)
    ranked = sorted(incompatible, key=lambda site: (weight[site], site))
    conflicts = {site: sum(map(weight.__getitem__, incompatible[site])) for site in ranked}
    while conflicts and conflicts[worst := max(conflicts, key=conflicts.__getitem__)]:
        del conflicts[worst]
        for other in incompatible[worst]:
            if other in conflicts:
                conflicts[other] -= weight[worst]
    return [pattern for site, pattern in enumerate(patterns) if site not in incompatible or site in conflicts]


def _clades(patterns: list[Pattern], everyone: int) -> dict[int, bool]:
    """Turn each split away from a place where the root may be, and say if the root may be within it."""
    derived = [members for members, is_clade in patterns if is_clade]
    may_root = dict.fromkeys(derived, False)
    for members, is_clade in patterns:
        if not is_clade:
            rest = members ^ everyone
            for clade in derived:
                if members & clade == members or rest & clade == rest:
                    may_root[members if members & clade == members else rest] = False
                    break
            else:
                may_root[members] = True
    return may_root


def _tree(clades: dict[int, bool], columns: Integers) -> GeneTree:
    size = len(columns)
    ordered = sorted(clades, key=int.bit_count)
    if size > 1:
        ordered.append((1 << size) - 1)
    parent = [-1] * (size + len(ordered))
    # The largest clade so far, and its node, filed under its lowest member.
    largest = {1 << leaf: (1 << leaf, leaf) for leaf in range(size)}
    for node, clade in enumerate(ordered, size):
        waiting = clade
        while waiting:
            members, child = largest[waiting & -waiting]
            parent[child] = node
            waiting ^= members
        largest[clade & -clade] = clade, node
    may_root = [False] * size + [clades.get(clade, True) for clade in ordered]
    taxon = columns.tolist() + [-1] * len(ordered)
    return GeneTree(np.array(parent), np.array(taxon), np.array(may_root))
