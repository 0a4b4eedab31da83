"""Finds gene flow among many species, by searching only where quartets reject the tree.

Each subtree that hangs from such a region becomes one population, with one lineage a locus. That lineage
reaches the region whatever lies below, so the small problem has the same model as the large one.
"""

import heapq
import logging
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from coalkit.analyses.infer.run import Run
from coalkit.analyses.infer.search.graphs.annealing import KEPT, Annealing
from coalkit.analyses.infer.search.graphs.growth import MOST_RESAMPLES, EdgeLimit, Growth, check_room
from coalkit.analyses.infer.search.graphs.regions import (
    Patch,
    Region,
    connecting,
    cut_out,
    nodes_to_open,
    patched,
    tips_of,
    with_margin,
)
from coalkit.analyses.infer.search.graphs.rescoring import Rescoring
from coalkit.arrays import Booleans
from coalkit.evidence.gene_trees.diagnostics.asymmetry import count_quartets, spanning_quartets
from coalkit.evidence.gene_trees.evidence import GeneTreeEvidence
from coalkit.evidence.gene_trees.prepare.dataset import Dataset
from coalkit.evidence.gene_trees.surrogate import split_surrogate
from coalkit.evidence.interface import Fit
from coalkit.evidence.surrogate import GraphRules, Surrogate
from coalkit.models.population_graph import PopulationGraph
from coalkit.models.population_tree import members
from coalkit.runtime.progress import status

MOST_SEARCHED_WHOLE = 30
"""Among more species than this, a search of the whole graph takes minutes for each edge."""
MOST_NODES = 16
"""Of a region before its margin is added, unless the worst quartet alone spans more."""
MOST_FAILURES = 2
"""Once so many of the worst regions have had no use for an edge, the milder misfit is hardly gene flow."""
TELLING_Z = 3.5
"""A node joins a region if its quartet is this asymmetric, as chance makes one in two thousand."""

_log = logging.getLogger(__name__)


class Searched(NamedTuple):
    region: Region
    growth: Growth


@dataclass(eq=False)
class Progress:
    is_open: Booleans
    """The quartets that no edge explains, and that no search has dismissed."""
    regions: list[Searched] = field(default_factory=list)
    """Those with an edge. They have no node in common."""
    failures: int = 0
    attracted: list[int] = field(default_factory=list)

    @property
    def edges(self) -> int:
        return sum(each.growth.edges for each in self.regions)

    def add(self, new: Searched) -> None:
        """In place of the regions that it has taken in."""
        self.regions = [*(each for each in self.regions if each.region[0] not in new.region), new]


class Focusing:
    def __init__(self, evidence: GeneTreeEvidence, tree: Fit, rules: GraphRules, run: Run) -> None:
        self._evidence, self._fit, self._rules, self._run = evidence, tree, rules, run
        self._tree, self._clades = tree.model, tree.model.clades()
        quartets, self._forks = spanning_quartets(evidence.dataset, tree.model)
        self.votes = count_quartets(evidence.dataset, tree.model, quartets, run.seed)

    def search(self, limit: EdgeLimit, has_misfit: bool) -> Growth:
        """If the tree `has_misfit`, its worst quartet is tried even where chance could explain that."""
        rules = {"admixture": [*limit, *self._rules]}
        checkpoint, z = self._run.checkpoint("regions", self._evidence, [self._tree], rules), self.votes.z
        if progress := checkpoint.load((Progress, Searched, Growth, Fit, PopulationGraph)):
            _log.info(f"Resuming the search for gene flow from {progress.edges} edges.")
        else:
            progress = Progress((z > self.votes.threshold) | (z == z.max()) & has_misfit | limit.is_fixed)
        while progress.is_open.any() and progress.edges < limit.most:
            if progress.failures == MOST_FAILURES and not limit.is_fixed:
                break
            status(f"Searching for gene flow: edge {progress.edges + 1}")
            self._try_worst(progress, limit)
            checkpoint.save(progress)
        check_room(progress.edges, limit)
        growth = self._whole(progress.regions) if progress.regions else Growth([self._fit])
        return replace(growth, attracted=progress.attracted)

    def _try_worst(self, progress: Progress, limit: EdgeLimit) -> None:
        """Add an edge in the region of the most asymmetric quartet, or else dismiss that region."""
        worst = int(np.where(progress.is_open, self.votes.z, -1).argmax())
        region, start = self._joined(with_margin(self._tree, self._around(worst)), progress.regions)
        is_telling = limit.is_fixed or self.votes.z[worst] > self.votes.threshold
        pulses = self.votes.pulses_behind(worst, self._tree.num_populations) if is_telling else []
        steps = self._steps_in(region, start, pulses)
        growth = steps.fitted([start])
        larger = steps.add_edge(growth, True) if limit.is_fixed else steps.add_supported(growth, limit.most)
        if larger is None:
            progress.is_open &= ~np.isin(self._forks, region).all(axis=0)
            progress.failures += 1
            groups = self._groups(region)
            progress.attracted += [sum(groups[tip] for tip in members(each)) for each in growth.attracted]
            return
        progress.add(Searched(region, larger))
        while closed := nodes_to_open(self._tree, Patch(region, larger.pool[0].model)):
            region, start = self._joined([*region, *closed], progress.regions)
            larger = self._steps_in(region, start, []).begin([start])
            progress.add(Searched(region, larger))
        whole = patched(self._tree, [Patch(region, larger.pool[0].model)])
        progress.is_open &= ~self.votes.explained_by(whole)

    def _around(self, worst: int) -> Region:
        """A quartet that shares one fork with the worst says on which side of its other one the edge ends."""
        z, own = self.votes.z, self._forks[:, worst].tolist()
        near = np.flatnonzero(np.isin(self._forks, own).any(axis=0) & (z > TELLING_Z))
        region = connecting(self._tree, own)
        for quartet in near[np.argsort(-z[near], kind="stable")]:
            wider = connecting(self._tree, [*region, *self._forks[:, quartet].tolist()])
            region = wider if len(wider) <= MOST_NODES else region
        return region

    def _joined(self, region: Region, earlier: list[Searched]) -> tuple[Region, PopulationGraph]:
        """With the earlier regions that it meets; and its graph, which has their edges."""
        met = [
            Patch(each.region, each.growth.pool[0].model) for each in earlier if {*each.region} & {*region}
        ]
        region = sorted({*region, *(node for each in met for node in each.region)})
        top = region[-1]
        if top != self._tree.root and {*self._tree.children()[top]} <= {*region}:
            # Without a subtree at its top, nothing would hold its root.
            return self._joined([*region, int(self._tree.parent[top])], earlier)
        return region, cut_out(self._tree, region, met)

    def _steps_in(self, region: Region, start: PopulationGraph, pulses: list[tuple[int, int]]) -> Rescoring:
        """`pulses` are the suspected targets and sources, among all the populations."""
        dataset, surrogate, rules, run = self._problem(region)
        place = {each: number for number, group in enumerate(self._groups(region)) for each in members(group)}
        suspects = [(place[one], place[other]) for one, other in pulses if one in place and other in place]
        constraints = replace(self._evidence.constraints, outgroup=run.outgroup)
        evidence = GeneTreeEvidence(dataset, constraints, run.seed, keep_outliers=True, correct_bias=False)
        evidence = evidence.for_graphs(start.major_tree(), rules.keeps_tree)[0]
        return Rescoring(evidence, surrogate, rules, run, suspects, self._tree.num_populations)

    def _groups(self, region: Region) -> list[int]:
        return [self._clades[tip] for tip in tips_of(self._tree, region)]

    def _problem(self, region: Region) -> tuple[Dataset, Surrogate, GraphRules, Run]:
        """Below the root, the subtree that hangs from the top of a region is its outgroup."""
        groups, run, top = self._groups(region), self._run, region[-1]

        def among(populations: int) -> int:
            return sum(1 << place for place, group in enumerate(groups) if group & populations)

        beside = sum(self._clades[node] for node in self._tree.children()[top] if node not in region)
        outgroup = among(run.outgroup if top == self._tree.root else beside)
        unadmixed = among(run.unadmixed | run.outgroup)
        names = tuple(run.names(group)[0] for group in groups)
        generator = np.random.default_rng([run.seed, 8])
        dataset = self._evidence.dataset.merged(list(map(members, groups)), generator)
        return (
            dataset,
            split_surrogate(dataset, cut_out(self._tree, region, [])),
            self._rules._replace(outgroup=outgroup, unadmixed=unadmixed),
            replace(run, populations=names, outgroup=outgroup, unadmixed=unadmixed),
        )

    def _whole(self, regions: list[Searched]) -> Growth:
        """Regions are independent, so a graph's log-likelihood is the sum of theirs, up to a constant."""
        status("Resampling the graph")
        best: list[tuple[float, list[Patch]]] = [(0.0, [])]
        numbers, resampled = range(min(self._run.settings.bootstrap, MOST_RESAMPLES)), []
        for region, growth in regions:
            combined = (
                (value + fit.log_likelihood, [*patches, Patch(region, fit.model)])
                for value, patches in best
                for fit in growth.pool
            )
            best = heapq.nlargest(KEPT, combined, key=lambda each: each[0])
            graphs = Annealing(*self._problem(region)[1:]).best_in_resamples(growth.pool, numbers)
            resampled.append([Patch(region, graph) for graph in graphs])
        searched = {node for region, _ in regions for node in region[:-1]}
        return Growth(
            [Fit(patched(self._tree, patches), value) for value, patches in best],
            resampled=[patched(self._tree, patches) for patches in zip(*resampled, strict=True)],
            untested=[clade for node, clade in enumerate(self._clades) if node not in searched],
        )
