"""Allele frequencies as `Evidence`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from coalkit.arrays import Floats
from coalkit.counts import Count, LeftOut
from coalkit.data.genotypes.snp_data import SnpData
from coalkit.data.genotypes.spectrum import Ascertainment, find_ascertainment
from coalkit.errors import InputError, some_of
from coalkit.evidence.comparison import Interchange
from coalkit.evidence.frequencies.clock import root_chances
from coalkit.evidence.frequencies.drift.blocks import BlockMoments, as_graph
from coalkit.evidence.frequencies.drift.interchanges import score_interchanges
from coalkit.evidence.frequencies.graphs import FrequencyGraphs
from coalkit.evidence.frequencies.moments import Frequencies, Weighting, reduce_snps
from coalkit.evidence.frequencies.units import Calibration
from coalkit.evidence.interface import (
    Evidence,
    Fit,
    FitOptions,
    Lengths,
    LocusTerms,
    PairExcess,
    Precision,
    Unknown,
)
from coalkit.models.constraints import Constraints
from coalkit.models.joining import join_with_outgroup
from coalkit.models.population_graph import PopulationGraph
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.parallel import Workers
from coalkit.runtime.storage import digest

MODEL_ERROR = {None: 1e-4, Ascertainment.ONE_SIDED: 1e-2}
FILTERED_MODEL_ERROR = 1.2e-3
"""The discrepancy that a false edge explained in simulations, however many SNPs there were. Choosing SNPs by
some samples' alleles makes lineages unequal, which the weights of repeated SNPs assume that they are not."""
SURE_NOISE = 0.3
"""SNPs that were found in some of the samples make those vary more. Only this share of the estimated sampling
variance is then taken as sure, and the tips' branches absorb the rest."""


class FrequencyEvidence(Evidence):
    precisions = (Precision.FINE,)
    depends_on_root = False
    pilot = None

    def __init__(
        self, data: SnpData, outgroup: int, seed: int, workers: Workers, has_biased_gaps: bool = False
    ) -> None:
        data.check_size()
        # The likelihood is the same for every root, so the search holds it at one place.
        self.constraints, self.seed = Constraints(outgroup=outgroup or 1), seed
        counts = data.counts(data.pilot[0])
        pilot = Frequencies.of(counts)
        if not len(pilot.repeats):
            raise InputError("no SNP is called in two populations, so the data say nothing about their tree")
        self.ascertainment = (
            Ascertainment.GAPS if has_biased_gaps else find_ascertainment(data.pilot[0], counts)
        )
        weighting = Weighting(pilot)
        weighting.choose_power(len(data.genotypes.store), self.ascertainment)
        reduced = reduce_snps(data, weighting, workers)
        if absent := [
            name
            for name, count in zip(data.populations, reduced.together.diagonal(), strict=True)
            if not count
        ]:
            raise InputError(
                f"no SNP has calls for {some_of(absent)}; choose the other populations with --only"
            )
        heterozygosity = reduced.plain.heterozygosity()
        plain = BlockMoments.of(reduced.plain.second, reduced.plain.noise())
        weighted = BlockMoments.of(reduced.weighted.second, reduced.weighted.noise())
        # In these units both sets of lengths are near coalescent ones, as are those of a user's start tree.
        spread = _distances(plain.observed.sum(axis=0)).sum()
        unit = (
            heterozygosity.sum() / max(np.count_nonzero(heterozygosity.sum(axis=0)), 1)
            or spread / len(plain.noise) ** 2
        ) / 2
        drift, weighted_drift = (
            max(_distances(_drift(each)).sum(), 1e-3 * _distances(each.observed.sum(axis=0)).sum())
            for each in (plain, weighted)
        )
        if not drift > 0:
            raise InputError("the populations have the same allele frequencies at every SNP; check the panel")
        plain, weighted = _rescaled(plain, unit), _rescaled(weighted, unit * weighted_drift / drift)
        self._start = join_with_outgroup(_distances(_drift(weighted)), self.constraints.outgroup)
        slack = SURE_NOISE if self.ascertainment is Ascertainment.ONE_SIDED else 1.0
        self.blocks, starts = replace(weighted, noise=slack * weighted.noise).calibrated(self._start)
        self.plain = plain.merged(starts).calibrated(self._start, may_merge=False)[0]
        self._heterozygosity = np.add.reduceat(heterozygosity, starts) / unit
        is_chosen = self.ascertainment is not None
        model_error = MODEL_ERROR.get(self.ascertainment, FILTERED_MODEL_ERROR)
        whole_noise = replace(self.blocks, noise=weighted.noise)
        self._units = Calibration(whole_noise, self.plain, self._heterozygosity, is_chosen, not is_chosen)
        self.graphs = FrequencyGraphs(self.blocks, model_error * self.blocks.scale, self._units)
        self._total, self.num_blocks = self.blocks.total(), len(starts)
        ends = [*starts[1:].tolist(), len(data.blocks.rows)]
        self.block_names = [
            data.blocks.name(start, end - 1) for start, end in zip(starts.tolist(), ends, strict=True)
        ]
        self.identifies_root = self.ascertainment is None
        self.summary: dict[str, int] = {
            LeftOut.ONE_POPULATION: len(data.genotypes.store) - reduced.num_snps,
            Count.SNPS_USED: reduced.num_snps,
            Count.SNPS_WITH_GAPS: reduced.with_gaps,
            Count.CONTIGS: data.blocks.num_contigs,
            Count.WEIGHT_POWER: round(100 * weighting.power),
        }

    def fingerprint(self) -> str:
        return digest(self.blocks.observed, self.blocks.noise)

    def start_tree(self) -> PopulationTree:
        return self._start

    def fit(self, model: PopulationTree, options: FitOptions, workers: Workers) -> Fit:
        graph = as_graph(model)
        value, work = self.blocks.fit(graph, self._total)
        by_block = self.blocks.log_likelihoods(value, work, self._total)
        return Fit(
            model.with_lengths(np.append(graph.value[:-1], np.inf)),
            float(by_block.sum()),
            0.0,
            by_block,
            work,
        )

    def fit_all(self, models: Sequence[PopulationTree], options: FitOptions, workers: Workers) -> list[Fit]:
        return list(
            workers.map_here(lambda model: replace(self.fit(model, options, workers), details=None), models)
        )

    def score_interchanges(self, fit: Fit, branches: Sequence[int], workers: Workers) -> list[Interchange]:
        return [
            Interchange(float(by_block.sum()), 0.0, by_block, fit.model.with_lengths(length), branch, child)
            for branch, child, length, by_block in score_interchanges(
                self.blocks, fit.model, fit.details, branches
            )
        ]

    def _divergence(self) -> Floats:
        """By block and pair: the expected differences between two copies, one from each population."""
        share, raw = self.plain.share[:, None], self._heterozygosity / 2
        own = raw - share * self.plain.noise * (raw.sum(axis=0) > 0)
        return _distances(self.plain.observed) + own[:, :, None] + own[:, None]

    def most_divergent(self) -> int:
        """The population whose copies differ most from those of the others."""
        if self.ascertainment is None:
            divergence = self._divergence().sum(axis=0)
            return int((divergence.sum(axis=1) - divergence.diagonal()).argmax())
        # Chosen SNPs have no clock. Of the two that are furthest apart, the more diverse has drifted less.
        apart = _distances(_drift(self.plain))
        pair = divmod(int(apart.argmax()), len(apart))
        return max(pair, key=self._heterozygosity.sum(axis=0).__getitem__)

    def root_chances(self, fit: Fit, replicates: int) -> Floats:
        return root_chances(fit.model, self._divergence(), replicates, self.seed)

    def unknown_lengths(self, model: PopulationTree) -> dict[int, Unknown]:
        at_root = dict.fromkeys((int(model.left[-1]), int(model.right[-1])), Unknown.ONLY_THE_SUM)
        return at_root | dict.fromkeys(
            np.flatnonzero(self._heterozygosity.sum(axis=0) <= 0).tolist(), Unknown.ONE_COPY
        )

    def estimate_lengths(self, fit: Fit, workers: Workers) -> Lengths:
        return self._units.coalescent_lengths(PopulationGraph.of_tree(fit.model))[1]

    def by_locus(self, fit: Fit) -> LocusTerms:
        return LocusTerms(fit.by_block, np.zeros(self.num_blocks))

    def score_outliers(self, model: PopulationTree, workers: Workers) -> LocusTerms:
        return LocusTerms(*np.zeros((2, self.num_blocks)))

    def pair_excess(self, fit: Fit) -> PairExcess:
        upper = np.triu_indices(fit.model.num_populations, 1)
        distances = _distances(self.blocks.observed)[:, upper[0], upper[1]]
        total = distances.sum(axis=0)
        influence = (distances - np.outer(self.blocks.share, total)) * self.blocks.unbias
        return PairExcess(np.ones(len(total), dtype=bool), -total, influence, self.num_blocks - 1)


def _distances(moments: Floats) -> Floats:
    """The squared difference of each pair, along the last two axes."""
    own = np.einsum("...ii->...i", moments)
    return own[..., :, None] + own[..., None, :] - 2 * moments


def _drift(blocks: BlockMoments) -> Floats:
    return blocks.observed.sum(axis=0) - np.diag(blocks.noise)


def _rescaled(blocks: BlockMoments, unit: float) -> BlockMoments:
    np.divide(blocks.observed, unit, out=blocks.observed)
    return replace(blocks, noise=blocks.noise / unit)
