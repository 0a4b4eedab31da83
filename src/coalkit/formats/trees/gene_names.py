"""Finds the species in leaf names that each stand for one gene, as OrthoFinder writes them.

It joins a proteome's name and a gene's with `_`, and either may hold more of those. So the species is the
longest start of a name that many trees share.
"""

import re
from collections import Counter
from collections.abc import Sequence

SHARE_OF_TREES = 0.05
"""A species is in more of the trees than this, and the genes of one contig or of one stem in fewer."""

_BREAK = re.compile(r"[_|@]")
# What surely starts a gene's name: the tag of a sequence database, a RefSeq prefix, or Trinity's.
_GENE = re.compile(r"@|[_|](?:(?:gi|sp|tr|gnl|lcl|jgi|ref|gb)\||(?:[ANWXYZ]P|[NX]M|TRINITY)_)")


def species_of_genes(trees: Sequence[Sequence[str]]) -> dict[str, str] | None:
    """From each tree's leaf names. None unless all names differ, and most start with a recurring species."""
    starts = {name: _starts(name) for names in trees for name in names}
    if len(starts) < sum(map(len, trees)):
        return None
    num_trees = Counter(start for names in trees for start in set().union(*(starts[name] for name in names)))
    fewest = max(SHARE_OF_TREES * len(trees), 2)
    shared = {name: [each for each in own if num_trees[each] >= fewest] for name, own in starts.items()}
    if not all(starts.values()) or 2 * sum(map(bool, shared.values())) <= len(shared):
        return None
    # A species that few trees have is what its genes' names have in common.
    return {
        name: shared[name][-1] if shared[name] else max(own[::-1], key=num_trees.__getitem__)
        for name, own in starts.items()
    }


def _starts(name: str) -> list[str]:
    """The starts of a name that could be its species, from the shortest."""
    if gene := _GENE.search(name, 1):
        return [name[: gene.start()]]
    return [name[: each.start()] for each in _BREAK.finditer(name, 1)]
