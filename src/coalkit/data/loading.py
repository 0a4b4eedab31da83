"""The one way in for every kind of input that holds loci."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from coalkit.account import Account
from coalkit.counts import Count
from coalkit.data.haplotypes.locus import Locus
from coalkit.data.haplotypes.ms_samples import ms_gene_trees
from coalkit.data.haplotypes.quality import warn_of_few_loci
from coalkit.data.haplotypes.reading import Paths, inspect_inputs, read_haplotypes
from coalkit.data.options import InputOptions
from coalkit.data.trees.local_trees import read_tree_sequence_loci
from coalkit.data.trees.reading import read_gene_trees
from coalkit.formats.genotypes.ms import holds_only_trees
from coalkit.formats.input_kind import InputKind
from coalkit.models.gene_tree import GeneTree
from coalkit.models.tree import Tree

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class LoadedLoci:
    """Holds either `haplotypes` or `gene_trees`; the other is None. Lists have an entry for each locus."""

    kind: InputKind
    populations: tuple[str, ...]
    names: list[str]
    """No two are alike, since results refer to loci by name."""
    positions: list[tuple[str, int, int] | None]
    """Contig, start and end, as in BED."""
    summary: dict[str, int]
    warnings: list[str]
    haplotypes: list[Locus] | None = None
    gene_trees: list[GeneTree] | None = None
    """A leaf's taxon is its position in `populations`."""
    major_allele: bool = False
    """Whether each site's commoner allele was taken as ancestral."""


def load_loci(inputs: Paths | Sequence[Tree], options: InputOptions | None = None) -> LoadedLoci:
    """Read gene trees, tree sequences, VCF or BCF, alignments or ms output; `-` is standard input.

    Gene trees may also be given as `Tree` objects.
    """
    options, account = options or InputOptions(), Account()
    given = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    files = [each for each in given if not isinstance(each, Tree)]
    kind = InputKind.GENE_TREES
    if files or not given:
        is_mixed = len(files) < len(given)
        files, kind = inspect_inputs(files, options)
        given = given if is_mixed else list(files)
    options.check_applies_to(kind)
    positions: list[tuple[str, int, int] | None]
    if kind is InputKind.GENE_TREES and len(files) == len(given) and holds_only_trees(files[0]):
        populations, trees = ms_gene_trees(files, options, account)
        names, positions = [f"replicate{number + 1}" for number in range(len(trees))], [None] * len(trees)
        account.count(Count.ROOTED_TREES, len(trees) * (options.rooted is not False))
        _log.info(
            f"Took {len(trees):,} simulated gene trees, with samples of {len(populations):,} populations."
        )
    elif kind is InputKind.GENE_TREES:
        read = read_gene_trees(
            given,
            populations=options.populations,
            rooted=options.rooted,
            default_rooted=False,
            collapse_below=options.collapse_below,
            collapse_zero=not options.keep_zero_branches,
            weigh_branches=options.collapse_below is None and not options.keep_zero_branches,
            only=options.only,
            individuals=options.individuals,
        )
        populations, trees, account = read.populations, read.trees, read.account
        names = [
            f"{path}:{line}" if path else f"tree {number}"
            for number, (path, line) in enumerate(read.origins, 1)
        ]
        positions = [None] * len(trees)
        account.count(Count.ROOTED_TREES, read.num_rooted)
        account.count(Count.COLLAPSED, read.num_collapsed)
    elif kind is InputKind.TREE_SEQUENCE:
        populations, trees, places = read_tree_sequence_loci(files, options, account)
        names, positions = [place.name for place in places], [place[:3] for place in places]
        _log.info(f"Took {len(trees):,} local trees, with samples of {len(populations):,} populations.")
    else:
        data = read_haplotypes(files, options)
        names = distinct_names([locus.name for locus in data.loci])
        positions = [_position(locus) for locus in data.loci]
        return LoadedLoci(
            kind,
            data.populations,
            names,
            positions,
            data.summary,
            data.warnings,
            haplotypes=data.loci,
            major_allele=options.ancestral == "major",
        )
    account.count(Count.LOCI_USED, len(trees))
    warn_of_few_loci(len(trees), account)
    return LoadedLoci(
        kind,
        populations,
        distinct_names(names),
        positions,
        dict(account.counts),
        account.warnings,
        gene_trees=trees,
    )


def distinct_names(names: list[str]) -> list[str]:
    """Trees may share a line, and intervals a name. Such loci get their place among all the loci."""
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} (locus {place})" for place, name in enumerate(names, 1)]


def _position(locus: Locus) -> tuple[str, int, int] | None:
    if locus.contig is None or locus.start is None or locus.end is None:
        return None
    return locus.contig, locus.start, locus.end
