"""Reads the input, and chooses between haplotypes and allele frequencies."""

import logging
import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from coalkit.data.genotypes.links import placed_genotypes
from coalkit.data.genotypes.reading import genotypes_of_loci, read_genotypes
from coalkit.data.genotypes.snp_data import SnpData
from coalkit.data.haplotypes.reading import Paths, inspect_inputs
from coalkit.data.links import placed_loci
from coalkit.data.loading import LoadedLoci, load_loci
from coalkit.data.options import InputOptions
from coalkit.errors import InputError
from coalkit.evidence.gene_trees.dataset import MOST_HAPLOTYPES
from coalkit.formats.input_kind import InputKind
from coalkit.inference.settings import Settings
from coalkit.models.tree import Tree
from coalkit.runtime.parallel import Workers

MOST_UNPHASED = 0.05
MOST_MISSING = 0.02
FEWEST_SNPS_IN_A_LOCUS = 4

_log = logging.getLogger(__name__)


class Chosen(NamedTuple):
    loci: LoadedLoci | None
    """None if frequencies are the evidence."""
    snps: SnpData | None
    """None for gene trees."""

    @property
    def populations(self) -> tuple[str, ...]:
        return (self.loci or self.snps).populations  # type: ignore[union-attr]


def read_input(
    inputs: Paths | Sequence[Tree] | LoadedLoci, options: InputOptions, settings: Settings, workers: Workers
) -> Chosen:
    given = [inputs] if isinstance(inputs, str | os.PathLike | LoadedLoci) else list(inputs)
    files = [each for each in given if isinstance(each, str | os.PathLike)]
    if isinstance(inputs, LoadedLoci):
        kind = inputs.kind
    elif given and not files:
        kind = InputKind.GENE_TREES
    else:
        inputs, kind = files, _ = inspect_inputs(files, options)
    needs_haplotypes = [*settings.for_haplotypes(), *options.for_haplotypes()]
    _check_choice(kind, settings, needs_haplotypes, options)
    if kind.holds_trees:
        return Chosen(_placed(inputs, options), None)
    if kind is InputKind.MS and not isinstance(inputs, LoadedLoci):
        inputs = load_loci(inputs, options)
    is_loaded = isinstance(inputs, LoadedLoci)
    if isinstance(inputs, LoadedLoci):
        genotypes = genotypes_of_loci(inputs := placed_loci(inputs))
    else:
        genotypes = placed_genotypes(read_genotypes(files, kind, options, workers))
    snps = SnpData.of(genotypes)
    if settings.evidence == "auto" and not needs_haplotypes:
        against = "--save-genotypes keeps no phase" if options.save_genotypes else _against_haplotypes(snps)
        _log.info(
            f"Using allele frequencies, because {against}."
            if against
            else "Using haplotypes, because the loci are short and phased, and the samples few."
        )
        uses_haplotypes = against is None
    else:
        uses_haplotypes = settings.evidence != "frequencies"
        if settings.evidence == "auto":
            _log.info(f"Using haplotypes, because {needs_haplotypes[0]} needs them.")
    if uses_haplotypes:
        return Chosen(_placed(inputs, options), snps)
    snps.genotypes.account.announce(is_repeated=is_loaded)
    return Chosen(None, snps)


def _placed(inputs: Paths | Sequence[Tree] | LoadedLoci, options: InputOptions) -> LoadedLoci:
    return placed_loci(inputs if isinstance(inputs, LoadedLoci) else load_loci(inputs, options))


def _check_choice(
    kind: InputKind, settings: Settings, needs_haplotypes: list[str], options: InputOptions
) -> None:
    if kind.holds_trees:
        if settings.evidence != "auto":
            raise InputError(f"--evidence {settings.evidence} does not apply to {kind.value}; leave it out")
        return
    wish = [*["--evidence haplotypes"] * (settings.evidence == "haplotypes"), *needs_haplotypes]
    if wish and not kind.may_hold_haplotypes:
        raise InputError(
            f"{wish[0]} needs phased haplotypes, which are not read from {kind.value}; leave it out"
        )
    if wish and (settings.evidence == "frequencies" or options.save_genotypes is not None):
        other = "--evidence frequencies" if settings.evidence == "frequencies" else "--save-genotypes"
        raise InputError(f"{wish[0]} is for haplotypes, and {other} for allele frequencies; drop one of them")


def _against_haplotypes(snps: SnpData) -> str | None:
    """Why frequencies would do better, or None if they would not."""
    genotypes, (pilot, _) = snps.genotypes, snps.pilot
    if not genotypes.kind.may_hold_haplotypes:
        return f"{genotypes.kind.value} hold no phase"
    if (genotypes.unphased > MOST_UNPHASED * genotypes.heterozygous).any():
        is_mixed = genotypes.unphased.sum() < 0.9 * genotypes.heterozygous.sum()
        return "some of the genotypes are unphased" if is_mixed else "the genotypes are unphased"
    if genotypes.kind is InputKind.VCF and not snps.blocks.are_loci:
        return "the contigs are long, and haplotypes would use only some windows of them"
    if len(genotypes.store) < FEWEST_SNPS_IN_A_LOCUS * snps.blocks.num_contigs:
        return "the loci have too few SNPs each for gene trees"
    if pilot.copies.max(axis=0).sum() > MOST_HAPLOTYPES:
        return "there are more haplotypes than one gene tree can hold"
    if genotypes.kind is InputKind.VCF and np.mean(pilot.copies == 0) > MOST_MISSING:
        return "many calls are missing"
    return None
