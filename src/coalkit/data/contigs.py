"""Which contigs are not autosomes, as far as their names tell."""

import re
from collections.abc import Iterable

from coalkit.formats.tables.bed import contig_key

LONGEST_LOCUS = 20_000
"""Contigs no longer than this are loci, as from RAD-seq or capture, and are never cut."""
NO_AUTOSOMES = "The input has no autosomes, so its sex chromosomes or organelles are used."

_NOT_AUTOSOME = re.compile(
    r"(?:omosome|super|lg)?_?(?:[xyzw]|xy|par[12]|mt|m)(?:_\w*(?:random|alt|fix))?"
    r"|mtdna|mito\w*|pt|pltd|cp|cpdna|chloro\w*|plastid\w*"
    # The human X, Y and mitochondrion in RefSeq.
    r"|nc_0000(?:23|24)\.\d+|nc_012920\.\d+"
)


class SexAndOrganelles:
    """Their drift differs from that of autosomes, and males have one copy of them."""

    def __init__(self, known: Iterable[str]) -> None:
        # Where chromosomes are numbered as in yeast, X is the tenth.
        self._is_roman = not {"ix", "xi"}.isdisjoint(map(contig_key, known))

    def __contains__(self, contig: object) -> bool:
        key = contig_key(str(contig))
        return bool(_NOT_AUTOSOME.fullmatch(key)) and not (self._is_roman and key == "x")
