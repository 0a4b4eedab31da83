"""Tests each edge, clade and root on the data that are left when one suspect part is taken away."""

from typing import NamedTuple

import numpy as np

from coalkit.analyses.infer.result import StabilityTest
from coalkit.analyses.infer.run import Run
from coalkit.arrays import Floats
from coalkit.evidence.interface import Rest
from coalkit.models.branch import SURE_SUPPORT
from coalkit.models.population_graph import PopulationGraph, Pulse
from coalkit.models.population_tree import PopulationTree
from coalkit.statistics.stability import ODDS_FOR_SHAPE, chance_of_artefact, chance_of_false_flow


class Stability(NamedTuple):
    """The chance that no one part made a claim; NaN where that was not tested."""

    of_nodes: Floats
    """Of the major tree, with the split at the root last."""
    of_pulses: Floats
    tests: tuple[StabilityTest, ...] = ()
    """All those of the edges and the root, and those of the clades that fail them."""


def measure_stability(rests: list[Rest], model: PopulationGraph, claims_root: bool, run: Run) -> Stability:
    pulses, tree = model.pulses(), model.major_tree()
    of_nodes, of_pulses = np.full(len(tree.parent), np.nan), np.full(len(pulses), np.nan)
    tests = []

    def note(claim: str, clade: int, rest: Rest, chance: float, proportion: float | None = None) -> float:
        if claim != "clade" or chance > 1 - SURE_SUPPORT:
            tests.append(
                StabilityTest(claim, run.names(clade), rest.part, rest.name, round(chance, 3), proportion)
            )
        return round(1 - chance, 3)

    for rest in rests:
        for number, pulse in enumerate(pulses):
            left = note("edge", pulse.populations, rest, *_test_pulse(rest, model, pulse))
            of_pulses[number] = np.fmin(of_pulses[number], left)
        for node, chance in _test_clades(rest, tree).items() if model.is_tree else ():
            of_nodes[node] = np.fmin(of_nodes[node], note("clade", tree.clades()[node], rest, chance))
        if claims_root and (own := rest.chance_of_root(tree)) is not None:
            # Were the root false, the rest would favour one of the two branches beside it.
            chance = float(chance_of_artefact(np.log([own]), np.log([(1 - own) / 2]), ODDS_FOR_SHAPE))
            of_nodes[-1] = np.fmin(of_nodes[-1], note("root", tree.clades()[tree.left[-1]], rest, chance))
    return Stability(of_nodes, of_pulses, tuple(tests))


def _test_pulse(rest: Rest, graph: PopulationGraph, pulse: Pulse) -> tuple[float, float]:
    """The chance that the part made it, and its proportion in the rest."""
    # Free lengths let a graph mimic a tree, so a false edge often fits the rest as well as its absence does.
    # What tells against it is that it gains far less there than it should.
    chance = chance_of_false_flow(*np.array(rest.scores_of_pulse(graph, pulse.node)))
    return float(chance), round(rest.proportion(graph, pulse.node), 3)


def _test_clades(rest: Rest, tree: PopulationTree) -> dict[int, float]:
    """Were a clade false, the rest would favour one of the other two ways to resolve its branch."""
    gains = rest.gains_of_interchanges(tree)
    return {
        node: float(chance_of_artefact(np.zeros(1), np.array(own), ODDS_FOR_SHAPE))
        for node, own in gains.items()
    }
