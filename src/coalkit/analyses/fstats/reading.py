"""The genotypes behind `fstats`, `sources` and `scan`, after the same checks as for `infer`."""

import dataclasses
import logging
from collections.abc import Collection, Sequence
from typing import Any

from coalkit.analyses.wording import set_aside_sentence
from coalkit.counts import Count, LeftOut
from coalkit.data.checks.review import Review, review_genotypes
from coalkit.data.genotypes.reading import read_genotypes
from coalkit.data.genotypes.snp_data import SnpData
from coalkit.data.inputs import Paths, inspect_inputs
from coalkit.data.options import InputOptions, Panel
from coalkit.errors import InputError
from coalkit.formats.names import match_names
from coalkit.runtime.parallel import Workers

_log = logging.getLogger(__name__)


def options_with(
    options: InputOptions | None, populations: Panel | None, needed: Sequence[str] = ()
) -> InputOptions:
    """With the panel, and with an `only` that keeps the populations that the question names."""
    options = options or InputOptions()
    if populations is not None:
        options = dataclasses.replace(options, populations=populations)
    if (only := options.only) is not None:
        lacking = [name for name in needed if not match_names([name], only)]
        options = dataclasses.replace(options, only=[*only, *lacking])
    return options


def read_reviewed(
    inputs: Paths,
    options: InputOptions,
    skipped: Collection[str],
    workers: Workers,
    what: str = "f-statistics",
    needs_pairs: bool = True,
) -> Review:
    """`what` names the analysis in messages, in the plural."""
    files, kind = inspect_inputs(inputs, options)
    if kind.holds_trees:
        raise InputError(f"{what} need genotypes or allele counts, not {kind.value}", files[0])
    if idle := options.for_haplotypes(kind):
        raise InputError(f"{idle[0]} does not apply to {what}; leave it out")
    genotypes = read_genotypes(files, kind, options, workers, keeps_possible=True)
    SnpData.untreated(genotypes).check_size()
    if needs_pairs and len(genotypes.populations) < 2:
        raise InputError(f"{what} need two populations or more, and the data have one")
    return review_genotypes(genotypes, skipped)


def describe_use(review: Review, num_snps: int, pieces: str, notes: Sequence[str] = ()) -> None:
    """Count and say what was used. `pieces` are what the SNPs lie in, such as "20 blocks"."""
    snps = review.snps
    unused = LeftOut.SET_ASIDE if snps.treatment.drops_sites else LeftOut.INVARIANT
    review.account.count(unused, sum(map(len, snps.blocks.rows)) - num_snps)
    sizes = f"SNPs: {num_snps:,}, in {pieces}. Populations: {len(snps.populations):,}."
    num_samples = review.account.counts[Count.SAMPLES_USED]
    _log.info(f"{sizes} Samples: {num_samples:,}." if review.samples else sizes)
    for sentence in notes:
        _log.info(sentence)
    if review.set_aside:
        _log.info(set_aside_sentence(review.set_aside))


def checked_fields(review: Review, num_snps: int) -> dict[str, Any]:
    """Those of `CheckedResult`."""
    counts = {**review.account.counts, Count.SNPS_USED: num_snps}
    return {
        "populations": review.snps.populations,
        "num_snps": num_snps,
        "summary": {str(what): count for what, count in counts.items()},
        "warnings": tuple(review.account.warnings),
        "samples": review.samples,
        "set_aside": review.set_aside,
    }
