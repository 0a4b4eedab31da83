"""The one way in for every kind of input."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from coalkit.data.genotypes.genotypes import Genotypes
from coalkit.data.genotypes.reading import KeepPhase, read_genotypes
from coalkit.data.genotypes.snp_data import SnpData
from coalkit.data.haplotypes.choosing import choose_windows
from coalkit.data.haplotypes.locus import Locus
from coalkit.data.haplotypes.reading import comment_on_loci, usable_loci
from coalkit.data.inputs import Paths, inspect_inputs, refuse_spectrum
from coalkit.data.loci import LoadedLoci
from coalkit.data.options import InputOptions
from coalkit.data.trees.loading import load_gene_trees
from coalkit.errors import InputError
from coalkit.formats.input_kind import InputKind
from coalkit.formats.text import FilePath
from coalkit.models.tree import Tree
from coalkit.runtime.parallel import start_workers


@dataclass(frozen=True, eq=False)
class HaplotypeData:
    populations: tuple[str, ...]
    loci: list[Locus]
    summary: dict[str, int]
    """Counts of what was read, left out or assumed, each under a phrase fit to show a user."""
    warnings: list[str]


def inspect_sources(
    inputs: Paths | Tree | Sequence[Tree], options: InputOptions
) -> tuple[Sequence[FilePath | Tree], InputKind]:
    """Like `inspect_inputs`, where gene trees may also be given as `Tree` objects."""
    given = [inputs] if isinstance(inputs, str | os.PathLike | Tree) else list(inputs)
    files = [each for each in given if not isinstance(each, Tree)]
    if len(files) == len(given):
        return inspect_inputs(files, options)
    options.check_applies_to(InputKind.GENE_TREES)
    return given, InputKind.GENE_TREES


def load_loci(
    inputs: Paths | Sequence[Tree], options: InputOptions | None = None, *, threads: int | None = 1
) -> LoadedLoci:
    """Read gene trees, tree sequences, VCF or BCF, alignments or ms output; `-` is standard input.

    Gene trees may also be given as `Tree` objects. `infer` gives the same result from these loci as from
    their files. With `threads=None`, a large VCF is read on all cores.
    """
    options = options or InputOptions()
    sources, kind = inspect_sources(inputs, options)
    if kind.holds_trees:
        return load_gene_trees(sources, kind, options)
    files = [each for each in sources if not isinstance(each, Tree)]
    return haplotypes_of(read_phased(files, kind, options, threads))


def read_haplotypes(paths: Paths, options: InputOptions | None = None) -> HaplotypeData:
    """Read VCF or BCF files, alignments or ms output. Loci without variation are kept."""
    options = options or InputOptions()
    loaded = haplotypes_of(read_phased(*inspect_inputs(paths, options), options, 1))
    return HaplotypeData(loaded.populations, loaded.haplotypes or [], loaded.summary, loaded.warnings)


def read_phased(
    files: Sequence[FilePath], kind: InputKind, options: InputOptions, threads: int | None
) -> Genotypes:
    refuse_spectrum(files, kind)
    if kind.may_hold_haplotypes:
        with start_workers(threads) as workers:
            genotypes = read_genotypes(files, kind, options, workers, KeepPhase.ALWAYS, keeps_possible=True)
        if genotypes.has_phase:
            return genotypes
    raise InputError(f"the file holds {kind.value}; haplotypes need a VCF, alignments or ms output", files[0])


def haplotypes_of(genotypes: Genotypes) -> LoadedLoci:
    """With no checks of the samples."""
    snps, account = SnpData.untreated(genotypes), genotypes.account.copy()
    loci = usable_loci(snps, choose_windows(snps, account).windows, account)
    comment_on_loci(genotypes.populations, loci, account)
    return LoadedLoci.of_haplotypes(loci, genotypes, account)
