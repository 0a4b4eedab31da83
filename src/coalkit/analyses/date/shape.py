"""Lets the spectra choose the root, or the whole tree, where nothing else has."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from coalkit.analyses.date.fitting import Fit, fit_history
from coalkit.analyses.date.model import Model
from coalkit.analyses.date.sources import Source
from coalkit.arrays import Floats
from coalkit.data.spectra import PairSpectra
from coalkit.evidence.spectra.layout import Layout
from coalkit.evidence.spectra.likelihood import Likelihood
from coalkit.models.graph_rooting import nearby_rootings, root_sides
from coalkit.models.population_graph import PopulationGraph
from coalkit.models.rearrange import interchange


def choose_shape(
    model: Model, spectra: PairSpectra, likelihood: Likelihood, source: Source
) -> tuple[Fit, float]:
    """Climbs from the model's graph, for as long as a neighbour has more evidence.

    Also return the last one's share of the evidence, among its neighbours.
    """
    best = _fit(likelihood, (model, model.start(spectra)))
    fits = {model.layout.graph.topology: best}
    while True:
        fresh = {each.topology: each for each in _neighbours(best.model.layout.graph, source)}
        models = {
            key: replace(model, layout=Layout.of(each)) for key, each in fresh.items() if key not in fits
        }
        starts = [(each, each.start(spectra)) for each in models.values()]
        fits |= dict(zip(models, source.run.workers.map(_fit, likelihood, starts), strict=True))
        dispersion = min(each.dispersion for each in fits.values())
        weights = softmax([each.log_evidence_at(dispersion) for each in fits.values()])
        if (leader := list(fits.values())[np.argmax(weights)]) is best:
            return best, float(weights.max())
        best = leader


def _fit(likelihood: Likelihood, start: tuple[Model, Floats]) -> Fit:
    return fit_history(start[0], likelihood, start[1])


def _neighbours(graph: PopulationGraph, source: Source) -> Iterator[PopulationGraph]:
    if source.root_is_open:
        yield from nearby_rootings(graph)
    if source.shape_is_open:
        moves = [(branch, child) for branch in graph.inner_branches() for child in graph.children()[branch]]
        trees = (interchange(graph, [move]) for move in moves)
        yield from (
            each for each in trees if not source.run.outgroup or source.run.outgroup in root_sides(each)
        )
