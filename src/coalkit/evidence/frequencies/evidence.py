"""Allele frequencies as `Evidence`."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from coalkit.arrays import Booleans, Floats
from coalkit.counts import Count, LeftOut
from coalkit.data.genotypes.parts import BY_FREQUENCY, Part, is_worth_testing
from coalkit.data.genotypes.snp_data import SnpData
from coalkit.data.genotypes.spectrum import Ascertainment, find_ascertainment
from coalkit.errors import InputError, some_of
from coalkit.evidence.comparison import Interchange
from coalkit.evidence.frequencies.clock import root_chances
from coalkit.evidence.frequencies.drift.blocks import BlockMoments, as_drift, with_drift
from coalkit.evidence.frequencies.drift.interchanges import score_interchanges
from coalkit.evidence.frequencies.drift.likelihood import NONE
from coalkit.evidence.frequencies.drift.residuals import worst_residuals
from coalkit.evidence.frequencies.moments import Reduced, Weighting, reduce_snps, shared_snps
from coalkit.evidence.frequencies.rests import FrequencyRest, Summed
from coalkit.evidence.frequencies.surrogate import DriftSurrogate
from coalkit.evidence.frequencies.units import Calibration
from coalkit.evidence.interface import (
    Evidence,
    Fit,
    FitOptions,
    PairExcess,
    Parameters,
    Precision,
    Rest,
    Unknown,
)
from coalkit.models.constraints import Constraints
from coalkit.models.joining import join_with_outgroup
from coalkit.models.population_graph import PopulationGraph
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.parallel import Workers
from coalkit.runtime.storage import digest

MODEL_ERROR = dict.fromkeys(Ascertainment, 1.2e-3) | {
    None: 1e-4,
    Ascertainment.ONE_SIDED: 1e-2,
    Ascertainment.LEANING: 1e-2,
}
"""The discrepancy that a false edge explained in simulations, however many SNPs there were. Choosing SNPs by
some samples' alleles makes lineages unequal, which the weights of repeated SNPs assume that they are not."""
DISCOUNT = 10.0
"""A population whose calls lean counts as if it varied so many times as much. Its error then makes that much
less of a false edge, and true edges among the others show as before."""
SURE_NOISE = 0.3
"""SNPs that were found in some of the samples make those vary more. Only this share of the estimated sampling
variance is then taken as sure, and the tips' branches absorb the rest."""
PROPORTION_SPREAD = 0.25
"""About the standard deviation of a proportion of which nothing is known."""
TESTED_POPULATIONS = range(3, 101)
"""For the stability of claims. Among more, the sums for each part would take most of the memory."""


class FrequencyEvidence(Evidence):
    precisions = (Precision.FINE,)

    def __init__(
        self,
        data: SnpData,
        outgroup: int,
        seed: int,
        workers: Workers,
        bias: Ascertainment | None,
        has_rests: bool,
    ) -> None:
        data.check_size()
        self.seed = seed
        # The likelihood is the same for every root, so the search holds it at one place.
        self.constraints = Constraints(outgroup=outgroup or 1)
        pilot = shared_snps(data, data.pilot[0])
        if not len(pilot.repeats):
            raise InputError("no SNP is called in two populations, so the data say nothing about their tree")
        self.ascertainment = bias or find_ascertainment(data)
        self.identifies_root = self.ascertainment is None
        weighting = Weighting(pilot)
        weighting.choose_power(len(data.genotypes.store), self.ascertainment)
        has_rests = has_rests and len(data.populations) in TESTED_POPULATIONS
        self._parts = [
            part for part, members in pilot.parts.items() if has_rests and is_worth_testing(members)
        ]
        reduced, *self._reduced_rests = reduce_snps(data, weighting, self._parts, workers)
        if absent := [data.populations[each] for each in np.flatnonzero(reduced.together.diagonal() == 0)]:
            raise InputError(
                f"no SNP has calls for {some_of(absent)}; choose the other populations with --only"
            )
        plain, weighted, heterozygosity = _near_coalescent_units(reduced)
        self._doubted = doubted = _doubted_populations(data)
        weighted = weighted.discounting(doubted, DISCOUNT)
        self._start = join_with_outgroup(_distances(_drift(weighted)), self.constraints.outgroup)
        self._slack = slack = SURE_NOISE if self.ascertainment is Ascertainment.ONE_SIDED else 1.0
        self.blocks, starts = replace(weighted, noise=slack * weighted.noise).calibrated(self._start)
        self.num_blocks, self._starts = len(starts), starts
        self._total = self.blocks.total()
        self._units = Calibration(
            replace(self.blocks, noise=weighted.noise),
            plain.merged(starts).calibrated(self._start, may_merge=False)[0],
            np.add.reduceat(heterozygosity, starts),
            is_ascertained=self.ascertainment is not None,
        )
        model_error = MODEL_ERROR[self.ascertainment] / (DISCOUNT if doubted.any() else 1)
        self.surrogate = DriftSurrogate(self.blocks, model_error * self.blocks.scale)
        lasts = np.append(starts[1:], len(data.blocks.rows)) - 1
        self.block_names = list(map(data.blocks.name, starts.tolist(), lasts.tolist()))
        unused = (
            LeftOut.SET_ASIDE
            if data.treatment.has_paralogues or data.treatment.parts
            else LeftOut.ONE_POPULATION
        )
        self.summary: dict[str, int] = {
            unused: sum(map(len, data.blocks.rows)) - reduced.num_snps,
            Count.SNPS_USED: reduced.num_snps,
            Count.SNPS_WITH_GAPS: reduced.with_gaps,
            Count.CONTIGS: data.blocks.num_contigs,
            Count.WEIGHT_POWER: round(100 * weighting.power),
        }

    def keeping_tree(self) -> "FrequencyEvidence":
        """The same evidence, whose fits let no minor parent become the major one."""
        other = copy.copy(self)
        other._total = self._total._replace(most_share=0.5)
        return other

    def fingerprint(self) -> str:
        return digest(self.blocks.observed, self.blocks.noise)

    def start_tree(self) -> PopulationTree:
        return self._start

    def fit(self, model: PopulationGraph, options: FitOptions, workers: Workers) -> Fit:
        drift = as_drift(model)
        value, work = self.blocks.fit(drift, self._total)
        by_block = self.blocks.log_likelihoods(value, work, self._total)
        fitted = (
            model.with_lengths(np.append(drift.value[:-1], np.inf)) if model.is_tree else with_drift(drift)
        )
        return Fit(fitted, float(by_block.sum()), 0.0, by_block, work)

    def fit_all(self, models: Sequence[PopulationGraph], options: FitOptions, workers: Workers) -> list[Fit]:
        return list(
            workers.map_here(lambda model: replace(self.fit(model, options, workers), details=None), models)
        )

    def score_interchanges(self, fit: Fit, branches: Sequence[int], workers: Workers) -> list[Interchange]:
        return score_interchanges(self.blocks, fit.model, fit.details, branches)

    def _divergence(self) -> Floats:
        return _divergence(self._units.plain, self._units.heterozygosity)

    def rests(self) -> list[Rest]:
        rests, whole = list[Rest](), Summed(self.blocks, self._start)
        for part, reduced in zip(self._parts, self._reduced_rests, strict=True):
            if not reduced.together.all():
                continue
            plain, weighted, heterozygosity = _near_coalescent_units(reduced)
            # The weights are free of bias only with the rare alleles, and any false ones have shaped them.
            own = plain if part is Part.RARE else weighted
            own = own.discounting(self._doubted, DISCOUNT)
            blocks = replace(own, noise=self._slack * own.noise).merged(self._starts)
            divergence = _divergence(
                plain.merged(self._starts), np.add.reduceat(heterozygosity, self._starts)
            )
            blocks = blocks.calibrated(self._start, may_merge=False)[0]
            summed = Summed(blocks, join_with_outgroup(_distances(_drift(blocks)), 1))
            clock = None if part in BY_FREQUENCY else divergence
            rests.append(FrequencyRest(str(part), part.rest, summed, whole, clock, self.seed))
        return rests

    def most_divergent(self) -> int:
        """The population whose copies differ most from those of the others."""
        if self.ascertainment is None:
            divergence = self._divergence().sum(axis=0)
            return int((divergence.sum(axis=1) - divergence.diagonal()).argmax())
        # Chosen SNPs have no clock. Of the two that are furthest apart, the more diverse has drifted less.
        apart = _distances(_drift(self._units.plain))
        pair = divmod(int(apart.argmax()), len(apart))
        return max(pair, key=self._units.heterozygosity.sum(axis=0).__getitem__)

    def root_chances(self, fit: Fit) -> Floats:
        return root_chances(fit.model, self._divergence(), self.seed)

    def unknown_lengths(self, tree: PopulationTree) -> dict[int, Unknown]:
        has_one_copy = np.flatnonzero(self._units.heterozygosity.sum(axis=0) <= 0).tolist()
        at_root = dict.fromkeys(tree.children()[tree.root], Unknown.ONLY_THE_SUM)
        return at_root | dict.fromkeys(has_one_copy, Unknown.ONE_COPY)

    def parameters(self, fit: Fit, workers: Workers) -> Parameters:
        found = self._units.parameters(fit.model)
        return found if fit.model.is_tree else replace(found, proportion_error=self._proportion_errors(fit))

    def _proportion_errors(self, fit: Fit) -> Floats:
        drift, admixed = as_drift(fit.model), fit.model.admixed
        work = self.blocks.fit(drift, self._total)[1]
        errors = np.linalg.norm(self.blocks.influence(drift, work)[:, admixed], axis=0)
        free = np.flatnonzero((drift.value > 0) & (drift.parent != NONE) | (drift.second != NONE))
        information = work.information[np.ix_(free, free)]
        scale = np.sqrt(information.diagonal()) + 1e-100
        values, vectors = np.linalg.eigh(information / np.outer(scale, scale))
        along_ridges = np.abs(vectors[np.searchsorted(free, admixed)][:, values < 1e-9]).sum(axis=1)
        return np.where(along_ridges > 1e-3, np.inf, errors)

    def log_volume(self, graph: PopulationGraph) -> float:
        """By Laplace's method. Lengths have exponential priors with their own mean, and a length that is
        pinned at zero has only one side."""
        drift = as_drift(graph)
        work = self.blocks.fit(drift, self._total, math.inf)[1]
        is_length = drift.second == NONE
        spread = np.where(is_length, drift.value[is_length].mean() + 1e-12, PROPORTION_SPREAD)
        information = self.blocks.scale * work.information[:, :-1] * np.outer(spread, spread)
        pinned = np.count_nonzero(drift.value[:-1] <= 0)
        return float(-np.linalg.slogdet(np.eye(len(spread)) + information)[1] / 2 - pinned * math.log(2))

    def residuals(self, fit: Fit) -> list[tuple[list[int], float]]:
        quartets, z = worst_residuals(self.blocks, fit.details)
        return list(zip(quartets.tolist(), z.tolist(), strict=True))

    def pair_excess(self, fit: Fit) -> PairExcess:
        upper = np.triu_indices(fit.model.num_populations, 1)
        distances = _distances(self.blocks.observed)[:, upper[0], upper[1]]
        total, influence = distances.sum(axis=0), self.blocks.departures(distances)
        return PairExcess(np.ones(len(total), dtype=bool), -total, influence, self.num_blocks - 1)


def _doubted_populations(data: SnpData) -> Booleans:
    """Those with calls that may lean; none if fewer than a quartet of others could show gene flow."""
    is_doubted = np.logical_or.reduceat(data.treatment.may_lean, data.starts[:-1])
    return is_doubted & (np.count_nonzero(~is_doubted) >= 4)


def _near_coalescent_units(reduced: Reduced) -> tuple[BlockMoments, BlockMoments, Floats]:
    """The plain moments, the weighted ones, and heterozygosities shaped (blocks, populations).

    In these units both sets of lengths are near coalescent ones, as are those of a user's start tree.
    """
    heterozygosity = reduced.plain.heterozygosity()
    plain = BlockMoments.of(reduced.plain.second, reduced.plain.noise(), reduced.num_snps)
    weighted = BlockMoments.of(reduced.weighted.second, reduced.weighted.noise(), reduced.num_snps)
    typical = heterozygosity.sum() / max(np.count_nonzero(heterozygosity.sum(axis=0)), 1)
    unit = (typical or _distances(plain.observed.sum(axis=0)).mean()) / 2
    drift, weighted_drift = (
        max(_distances(_drift(each)).sum(), 1e-3 * _distances(each.observed.sum(axis=0)).sum())
        for each in (plain, weighted)
    )
    if not drift > 0:
        raise InputError("the populations have the same allele frequencies at every SNP; check the panel")
    return _rescaled(plain, unit), _rescaled(weighted, unit * weighted_drift / drift), heterozygosity / unit


def _divergence(plain: BlockMoments, heterozygosity: Floats) -> Floats:
    """Expected differences between one copy from each of two populations, shaped (blocks, pops, pops)."""
    within = heterozygosity / 2
    own = within - plain.share[:, None] * plain.noise * (within.sum(axis=0) > 0)
    return _distances(plain.observed) + own[:, :, None] + own[:, None]


def _distances(moments: Floats) -> Floats:
    """The squared difference of each pair, along the last two axes."""
    own = np.einsum("...ii->...i", moments)
    return own[..., :, None] + own[..., None, :] - 2 * moments


def _drift(blocks: BlockMoments) -> Floats:
    return blocks.observed.sum(axis=0) - np.diag(blocks.noise)


def _rescaled(blocks: BlockMoments, unit: float) -> BlockMoments:
    np.divide(blocks.observed, unit, out=blocks.observed)
    return replace(blocks, noise=blocks.noise / unit)
