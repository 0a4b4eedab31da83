"""Finds the populations among some samples."""

import logging
import math
from collections.abc import Sequence

import numpy as np

from coalkit.account import Account
from coalkit.analyses.fstats.reading import options_with
from coalkit.analyses.populations.naming import compare_labels, describe_groups, name_groups, sentences
from coalkit.analyses.populations.result import PlacedSample, Populations
from coalkit.analyses.populations.surveying import as_one_population, survey_genome
from coalkit.arrays import Integers
from coalkit.counts import Count
from coalkit.data.checks.copies import find_single_copies
from coalkit.data.checks.kinship import MOST_SAMPLES
from coalkit.data.checks.review import review_genotypes, skipped_checks
from coalkit.data.checks.sites import find_odd_blocks, runs_of
from coalkit.data.checks.structure.axes import FEWEST_TO_DIVIDE, FOLDS
from coalkit.data.checks.structure.components import principal_components
from coalkit.data.checks.structure.groups import UNPLACED, Grouping, find_groups
from coalkit.data.checks.structure.labels import each_alone
from coalkit.data.checks.survey import Survey
from coalkit.data.genotypes.genotypes import Genotypes
from coalkit.data.genotypes.reading import read_genotypes
from coalkit.data.genotypes.snp_data import SnpData
from coalkit.data.inputs import Paths, inspect_inputs
from coalkit.data.options import InputOptions, Panel
from coalkit.errors import InputError, some_of
from coalkit.runtime.parallel import Workers, start_workers
from coalkit.runtime.progress import status

MOST_COMPONENTS = 50
_NEED_POPULATIONS = {"regions", "groups", "relatives", "strays", "one-copy"}
"""The checks that cannot run before the populations are known."""

_log = logging.getLogger(__name__)


def find_populations(
    inputs: Paths,
    *,
    populations: Panel | None = None,
    options: InputOptions | None = None,
    components: int = 10,
    skip_checks: Sequence[str] | str | None = None,
    threads: int | None = None,
) -> Populations:
    """Group the samples into sets that the data cannot tell from randomly mating, and choose their number.

    `inputs` are files of genotypes. `populations` holds labels, which name the groups and are compared with
    them. A hybrid or intermediate sample is left unplaced, and samples that change gradually are one cline.
    The result also has so many principal `components`. Nothing is drawn at random, so there is no seed.
    """
    if components not in range(2, MOST_COMPONENTS + 1):
        raise InputError(f"--components must be from 2 to {MOST_COMPONENTS}, not {components}")
    options, skipped = options_with(options, populations), skipped_checks(skip_checks)
    with start_workers(threads) as workers:
        result = _find(_read(inputs, options, workers), components, skipped, workers)
    for sentence in result.answer:
        _log.info(sentence)
    return result


def _read(inputs: Paths, options: InputOptions, workers: Workers) -> Genotypes:
    files, kind = inspect_inputs(inputs, options)
    if kind.holds_trees or kind.holds_counts:
        raise InputError(f"finding populations needs each sample's genotypes, not {kind.value}", files[0])
    if options.pool_sizes is not None:
        raise InputError("finding populations needs each sample's genotypes; a pool is a population already")
    if idle := options.for_haplotypes(kind):
        raise InputError(f"{idle[0]} does not apply to finding populations; leave it out")
    genotypes = read_genotypes(files, kind, options, workers, keeps_possible=True, most_samples=MOST_SAMPLES)
    if (size := genotypes.store.num_samples) < FEWEST_TO_DIVIDE:
        raise InputError(
            f"finding populations needs {FEWEST_TO_DIVIDE} samples or more, and the data have {size}"
        )
    return genotypes


def _find(genotypes: Genotypes, components: int, skipped: frozenset[str], workers: Workers) -> Populations:
    review = review_genotypes(as_one_population(genotypes), skipped | _NEED_POPULATIONS, places_samples=False)
    snps, account = review.snps, review.account
    survey, products, snps_for_components = survey_genome(snps, workers)
    if len(survey.blocks) < FOLDS:
        raise InputError(
            f"finding populations needs {FOLDS} loci or more, and the data have {len(survey.blocks)}"
        )
    status("Grouping the samples")
    grouping, labels = find_groups(survey), _labels(genotypes)
    if "regions" not in skipped and len(odd := _odd_blocks(snps, survey, grouping, account)):
        grouping = find_groups(survey := survey.without(odd))
    done = [each.done for each in review.samples]
    if "one-copy" not in skipped:
        for place in find_single_copies(
            survey.regrouped(each_alone(grouping.deme)), survey.called.any(axis=0)
        ):
            done[place] += ("counted as one copy",)
            account.count(Count.ONE_COPY_SAMPLES)
    is_noisy = np.array(list(map(bool, done))) | ~survey.has_two.any(axis=0)
    coordinates, shares = principal_components(products, is_noisy, components)
    names = name_groups(grouping, labels)
    name_of = dict(enumerate(names))
    samples = tuple(
        PlacedSample(
            name=sample.name,
            population=name_of.get(grouping.group[place]),
            coordinates=tuple(coordinates[place].round(6).tolist()),
            label=labels[place],
            nearest=name_of.get(grouping.nearest[place]),
            between=()
            if (toward := grouping.toward[place]) == UNPLACED
            else (names[grouping.nearest[place]], names[toward]),
            share=_rounded(grouping.share[place]),
            standard_error=_rounded(grouping.error[place]),
            called=sample.called,
            done=done[place],
        )
        for place, sample in enumerate(review.samples)
    )
    groups = describe_groups(survey, grouping, names, samples)
    split, merged, differing = compare_labels(survey, grouping, groups, labels)
    account.count(Count.SNPS_USED, snps_for_components)
    return Populations(
        answer=tuple(sentences(groups, samples, split, merged, differing)),
        groups=groups,
        samples=samples,
        variance_explained=tuple(shares.round(6).tolist()),
        split_labels=split,
        merged_labels=merged,
        num_snps=len(genotypes.store),
        snps_for_components=snps_for_components,
        snps_for_groups=len(survey.called),
        summary={str(what): count for what, count in account.counts.items()},
        warnings=tuple(account.warnings),
    )


def _odd_blocks(snps: SnpData, survey: Survey, grouping: Grouping, account: Account) -> Integers:
    """An inversion makes no group, but it does draw its carriers away from their own."""
    blocks = snps.genotypes.blocks
    if blocks.are_loci or grouping.nearest.max() < 1:
        return np.empty(0, dtype=int)
    if len(odd := find_odd_blocks(survey.regrouped(grouping.nearest))):
        names = some_of([blocks.name(run[0], run[-1]) for run in runs_of(odd)])
        account.warn(
            f"Regions quite unlike the rest of the genome shape the components, but not the groups: {names}. "
            "--mask leaves them out of both, and --skip-checks regions of neither."
        )
    return odd


def _labels(genotypes: Genotypes) -> list[str | None]:
    named = (genotypes.populations[each] for each in genotypes.samples.population_of.values())
    return [None if genotypes.is_unlabelled else name for name in named]


def _rounded(value: float) -> float | None:
    return None if math.isnan(value) else round(float(value), 3)
