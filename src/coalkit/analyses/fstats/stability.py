"""Tests each significant D on the SNPs that are left when one suspect part is taken away."""

import itertools
from collections.abc import Sequence

import numpy as np

from coalkit.analyses.fstats.result import FStatistic, StabilityOfD
from coalkit.arrays import Floats
from coalkit.data.genotypes.parts import Part, is_worth_testing
from coalkit.data.genotypes.snp_data import SnpData
from coalkit.models.branch import SURE_SUPPORT
from coalkit.statistics.stability import chance_of_false_flow

SIGNIFICANT = 3.0
"""The z at which a D is usually taken as a claim."""


def tested_parts(snps: SnpData) -> list[Part]:
    """Not rare alleles, which add little to D, and whose own D differs for sound reasons."""
    calls = snps.pilot[0]
    parts = snps.frequencies(calls.take(slice(None, None, len(calls.alt) // 5000 + 1))).parts
    return [part for part in (Part.TRANSITIONS, Part.SHALLOW) if is_worth_testing(parts[part])]


def measure_stability(
    d: Sequence[FStatistic], denominator: Floats, part: Part, rest: Floats
) -> list[StabilityOfD]:
    """Of each significant D. `rest` has the three sums of the SNPs outside the part.

    The odds are shared among them, since any could set the part aside.
    """
    rows = np.flatnonzero([abs(each.z or 0) > SIGNIFICANT for each in d] & (rest[2] > 0))
    if not (tested := [d[row] for row in rows.tolist()]):
        return []
    value, error = np.array([(each.value, each.standard_error) for each in tested]).T
    found, error = rest[1, rows] / rest[2, rows], error * np.sqrt(denominator[rows] / rest[2, rows])
    chances = chance_of_false_flow(found / error, value / error, len(tested))
    return [
        StabilityOfD(each.populations, str(part), part.rest, in_rest, round(chance, 3))
        for each, in_rest, chance in zip(tested, found.tolist(), chances.tolist(), strict=True)
    ]


def named_d(test: StabilityOfD) -> str:
    return "D({},{};{},{})".format(*test.populations)


def stability_sentences(tests: Sequence[StabilityOfD]) -> list[str]:
    """One for each part."""
    sentences = []
    for part, group in itertools.groupby(tests, key=lambda test: test.part):
        own = sorted(group, key=lambda test: -test.chance)
        if num_doubtful := sum(each.chance > 1 - SURE_SUPPORT for each in own):
            sentences.append(
                f"{num_doubtful:,} of {len(own):,} significant values of D may rest on {part} alone, above "
                f"all {named_d(own[0])}, which is {own[0].value:.3g} in {own[0].rest}."
            )
        else:
            sentences.append(f"No significant D is contradicted by {own[0].rest} ({len(own):,} tested).")
    return sentences
