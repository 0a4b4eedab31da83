"""Reads the input, and chooses between haplotypes and allele frequencies."""

import logging
import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from coalkit.analyses.infer.likelihood_trees import likelihood_gene_trees
from coalkit.analyses.infer.settings import Settings
from coalkit.data.checks.loci import objection_to_loci, treated_loci
from coalkit.data.checks.review import Review, review_samples
from coalkit.data.genotypes.links import placed_genotypes
from coalkit.data.genotypes.reading import genotypes_of_loci, read_genotypes
from coalkit.data.genotypes.snp_data import SnpData
from coalkit.data.genotypes.spectrum import find_ascertainment
from coalkit.data.haplotypes.reading import Paths, inspect_inputs
from coalkit.data.links import placed_loci
from coalkit.data.loading import LoadedLoci, load_loci
from coalkit.data.options import InputOptions
from coalkit.errors import InputError
from coalkit.evidence.gene_trees.prepare.dataset import MOST_HAPLOTYPES
from coalkit.formats.input_kind import InputKind
from coalkit.models.tree import Tree
from coalkit.runtime.parallel import Workers

MOST_UNPHASED = 0.05
MOST_MISSING = 0.02
FEWEST_SNPS_IN_A_LOCUS = 4

_log = logging.getLogger(__name__)


class Chosen(NamedTuple):
    loci: LoadedLoci | None
    """None if frequencies are the evidence."""
    review: Review | None
    """Of the genotypes; None for gene trees."""
    must_use_loci: bool = False
    """Whether the user chose haplotypes, so that they stay the evidence whatever is found."""

    @property
    def populations(self) -> tuple[str, ...]:
        return self.loci.populations if self.loci else self.review.snps.populations  # type: ignore[union-attr]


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
    is_open = settings.evidence == "auto" and not (needs_haplotypes or options.save_genotypes)
    if (
        kind is InputKind.ALIGNMENT
        and files
        and is_open
        and (trees := likelihood_gene_trees(files, options, workers))
    ):
        return Chosen(placed_loci(trees), None)
    if kind is InputKind.MS and not isinstance(inputs, LoadedLoci):
        inputs = load_loci(inputs, options)
    is_loaded = isinstance(inputs, LoadedLoci)
    if isinstance(inputs, LoadedLoci):
        genotypes = genotypes_of_loci(inputs := placed_loci(inputs))
    else:
        genotypes = placed_genotypes(
            read_genotypes(files, kind, options, workers, kind is not InputKind.ALIGNMENT)
        )
    review = review_samples(SnpData.of(genotypes), settings.skipped_checks)
    chosen = _choose_for_genotypes(inputs, review, options, settings)
    if chosen.loci is None:
        genotypes.account.announce(is_repeated=is_loaded)
    review.account.announce()
    return chosen


def _choose_for_genotypes(
    inputs: Paths | Sequence[Tree] | LoadedLoci, review: Review, options: InputOptions, settings: Settings
) -> Chosen:
    needs_haplotypes = [*settings.for_haplotypes(), *options.for_haplotypes()]
    is_asked = settings.evidence == "haplotypes" or bool(needs_haplotypes)
    loci, against = None, None
    if settings.evidence == "auto" and not is_asked:
        against = _against_haplotypes(review, options, settings)
    if is_asked or (settings.evidence == "auto" and against is None):
        loci = treated_loci(_placed(inputs, options), review)
        if objection := objection_to_loci(loci, review):
            if is_asked:
                raise InputError(f"haplotypes would mislead, because {objection}; use --evidence frequencies")
            loci, against = None, objection
    if against:
        _log.info(f"Using allele frequencies, because {against}.")
    elif settings.evidence == "auto":
        why = (
            f"{needs_haplotypes[0]} needs them"
            if is_asked
            else "the loci are short and phased, and the samples few"
        )
        _log.info(f"Using haplotypes, because {why}.")
    return Chosen(loci, review, is_asked)


def _placed(inputs: Paths | Sequence[Tree] | LoadedLoci, options: InputOptions) -> LoadedLoci:
    return placed_loci(inputs if isinstance(inputs, LoadedLoci) else load_loci(inputs, options))


def _check_choice(
    kind: InputKind, settings: Settings, needs_haplotypes: list[str], options: InputOptions
) -> None:
    needs_graphs = settings.for_graphs()
    if kind.holds_trees:
        if settings.evidence != "auto":
            raise InputError(f"--evidence {settings.evidence} does not apply to {kind.value}; leave it out")
        if needs_graphs and (for_trees := settings.for_trees_only()):
            raise InputError(
                f"{for_trees[0]} is for trees, and {needs_graphs[0]} for graphs; drop one of them"
            )
        return
    wish = [*["--evidence haplotypes"] * (settings.evidence == "haplotypes"), *needs_haplotypes]
    if wish and not kind.may_hold_haplotypes:
        raise InputError(
            f"{wish[0]} needs phased haplotypes, which are not read from {kind.value}; leave it out"
        )
    other = [
        *["--evidence frequencies"] * (settings.evidence == "frequencies"),
        *["--save-genotypes"] * (options.save_genotypes is not None),
        *needs_graphs,
    ]
    if wish and other:
        raise InputError(
            f"{wish[0]} is for haplotypes, and {other[0]} for allele frequencies; drop one of them"
        )


def _against_haplotypes(review: Review, options: InputOptions, settings: Settings) -> str | None:
    """Why frequencies would do better, or None if they would not."""
    snps, genotypes, (pilot, _) = review.snps, review.snps.genotypes, review.snps.pilot
    if options.save_genotypes:
        return "--save-genotypes keeps no phase"
    if asked := settings.for_graphs():
        return f"{asked[0]} needs them"
    if not genotypes.kind.may_hold_haplotypes:
        return f"{genotypes.kind.value} hold no phase"
    if (genotypes.unphased > MOST_UNPHASED * genotypes.heterozygous).any():
        is_mixed = genotypes.unphased.sum() < 0.9 * genotypes.heterozygous.sum()
        return "some of the genotypes are unphased" if is_mixed else "the genotypes are unphased"
    if snps.treatment is not None and snps.treatment.changes_calls:
        return "the calls of some samples are flawed"
    if genotypes.kind is InputKind.VCF and not snps.blocks.are_loci:
        return "the contigs are long, and haplotypes would use only some windows of them"
    if len(genotypes.store) < FEWEST_SNPS_IN_A_LOCUS * snps.blocks.num_contigs:
        return "the loci have too few SNPs each for gene trees"
    if pilot.copies.max(axis=0).sum() > MOST_HAPLOTYPES:
        return "there are more haplotypes than one gene tree can hold"
    if (
        genotypes.kind is InputKind.VCF
        and np.mean(pilot.copies[:, pilot.copies.any(axis=0)] == 0) > MOST_MISSING
    ):
        return "many calls are missing"
    if ascertainment := find_ascertainment(pilot, snps.counts(pilot)):
        return f"the SNPs were chosen: {ascertainment}"
    return None
