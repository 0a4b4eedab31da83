"""Each move alone must keep its target.

Parameters, a genealogy and data drawn from the model are an exact draw from the posterior of those data.
After any number of right moves they still are, so no statistic's mean may change. With the data blanked
out, the target is the prior.
"""

import functools
from typing import NamedTuple

import numpy as np
import pytest

from coalkit.analyses.demography.inputs.loci import LocusData
from coalkit.analyses.demography.mcmc.schedule import Schedule
from coalkit.analyses.demography.model.priors import SPREAD_SCALE, SPREAD_SHAPE
from coalkit.analyses.demography.model.specification import LENGTH, LOG_LIKELIHOOD, ROOT
from coalkit.phylogeny.sites import find_patterns
from tests.analyses.demography import twins

TIPS, REPLICATES = 6, 800
# Two of the dates are partial.
RANGES = np.array([[0, 0], [0, 0], [0.02, 0.02], [0.15, 0.15], [0, 0.1], [0.05, 0.2]])
KNOTS = np.array([0, 0.03, 0.1, 0.25])


class Scenario(NamedTuple):
    moves: str
    skygrid: bool = False
    dated: bool = False
    inheritance: tuple[float, ...] = (1.0,)
    subsets: tuple[int, ...] = (25,)
    scaled: bool = True
    """Whether the priors are of Theta and G, and not of the size and the growth rate."""


TREE = "shuffles times root interchanges regrafts"
SCENARIOS = {
    "growth": Scenario(f"{TREE} substitution size scale ridge shape free_scale"),
    "dates": Scenario(f"{TREE} tips size scale ridge clock_rate clock_scale free_scale", dated=True),
    "codons": Scenario(
        "substitution clock_rate clock_scale ridge", dated=True, subsets=(15, 10, 5), scaled=False
    ),
    "skygrid": Scenario("times skygrid scale bumps clock_scale free_scale", skygrid=True, dated=True),
    "loci": Scenario(
        "times size ridge locus_rates locus_stretches one_rate free_scale", inheritance=(1, 0.75, 0.25)
    ),
    "dated loci on a skygrid": Scenario("skygrid bumps one_rate locus_stretches", True, True, (1, 0.25)),
}
# How often to make each move in an iteration, and a statistic that it must change.
MOVES = {
    "substitution": (1, "kappas"),
    "shuffles": (2, "cherries"),
    "times": (1, "youngest"),
    "tips": (1, "tips' ages"),
    "size": (1, "growth"),
    "skygrid": (2, "precision"),
    "scale": (1, "sizes"),
    "ridge": (4, "growth"),
    "bumps": (3, "sizes"),
    "clock_rate": (1, "clock_rate"),
    "clock_scale": (2, "clock_rate"),
    "locus_rates": (1, "locus_rates"),
    "locus_stretches": (1, "locus_rates"),
    "one_rate": (3, "locus_rates"),
    "shape": (3, "shapes"),
    "free_scale": (2, "root"),
    "root": (2, "root"),
    "interchanges": (1.0, "cherries"),
    "regrafts": (1.5, "cherries"),
}


def relative_rates(rng, weights):
    rates = np.exp(rng.normal(0, np.sqrt(SPREAD_SCALE / rng.gamma(SPREAD_SHAPE)), len(weights)))
    return rates / np.average(rates, weights=weights)


def draw_case(rng, scenario):
    """A model with data, and the genealogies and parameters that gave them; None if lineages never met."""
    skygrid, loci = scenario.skygrid, len(scenario.inheritance)
    priors = {name: text for name, text in twins.PRIORS.items() if not (skygrid and name == "growth")}
    if not scenario.scaled:
        priors |= {"size": priors.pop("theta"), "growth_rate": priors.pop("growth")}
    priors |= {"precision": "lognormal:1,0.7"} if skygrid else {}
    priors |= {"clock_rate": "lognormal:-0.3,0.5"} if scenario.dated else {}
    clock, precision = rng.lognormal(-0.3, 0.5) if scenario.dated else 1.0, rng.lognormal(1, 0.7)
    unit, knots = clock if scenario.scaled else 1.0, KNOTS if skygrid else KNOTS[:1]
    steps = rng.normal(0, precision**-0.5, len(knots) - 1)
    sizes = np.exp(np.cumsum([rng.uniform(np.log(0.03), np.log(0.6)), *steps])) / unit
    growth, ranges = 0.0 if skygrid else rng.uniform(-4, 20) * unit, RANGES * scenario.dated
    locus_rates, shapes = relative_rates(rng, np.ones(loci)), rng.uniform(0.2, 2, loci)
    subset_rates = [relative_rates(rng, scenario.subsets) for _ in range(loci)]
    kappas, trees, data = rng.lognormal(1, 0.8, (loci, len(scenario.subsets))), [], []
    for number, share in enumerate(scenario.inheritance):
        if not (tree := twins.draw_dated(rng, rng.uniform(*ranges.T), knots, sizes * share, growth)):
            return None
        parts = []
        for columns, rate, kappa in zip(scenario.subsets, subset_rates[number], kappas[number], strict=True):
            time = tree.time * clock * locus_rates[number] * rate
            parts.append(
                twins.evolve(rng, twins.drawn(tree.children, time, [0, 0, kappa, shapes[number]]), columns, 2)
            )
        alignment = twins.alignment_of(list(map("".join, zip(*parts, strict=True))))
        subsets = np.split(np.arange(sum(scenario.subsets)), np.cumsum(scenario.subsets)[:-1])
        data.append(
            LocusData(
                str(number), alignment.names, find_patterns(alignment, subsets), (), ranges, float(share)
            )
        )
        trees.append(tree)
    model = twins.model_of(data, knots, 2, priors)
    return (
        model,
        trees,
        np.hstack([shapes, sizes, growth, precision, clock, locus_rates, *subset_rates, *kappas]),
    )


@functools.lru_cache(1)
def cases_of(name):
    rng, cases = np.random.default_rng(2), []
    while len(cases) < REPLICATES:
        if case := draw_case(rng, SCENARIOS[name]):
            walker = twins.Walker(*case, len(cases))
            cases.append(
                (walker, [array.copy() for array in walker.state], walker.model.layout.weights.copy())
            )
    return cases


def statistics(model, states, trace):
    """Each is replicates x values."""
    parent, children, time = (
        np.reshape(each, (REPLICATES, len(model.loci), 2 * TIPS - 1, -1)) for each in states
    )
    lengths, is_tip = (np.take_along_axis(time, parent, 2) - time)[..., 0], children[:, :, TIPS:] < TIPS
    values = model.values(trace)._asdict()
    return {name: each if name == "growth" else np.log(each) for name, each in values.items()} | {
        "roughness": np.diff(np.log(values["sizes"])) ** 2 * values["precision"],
        "spread of rates": abs(np.log(np.hstack([values["locus_rates"], values["subset_rates"]]))),
        "root": np.log(model.locus_column(trace, ROOT)),
        "length": np.log(model.locus_column(trace, LENGTH)),
        "log-likelihood": model.locus_column(trace, LOG_LIKELIHOOD),
        "youngest": np.log(time[:, :, TIPS:, 0].min(axis=2)),
        "shortest": np.log(lengths[:, :, TIPS:-1].min(axis=2)),
        "cherries": is_tip.all(axis=3).sum(axis=2),
        "tip at the root": is_tip[:, :, -1].any(axis=2).astype(float),
        "one tip's branch": lengths[:, :, 0] / time[:, :, -1, 0],
        "tips' share": lengths[:, :, :TIPS].sum(axis=2) / lengths.sum(axis=2),
        "tips' ages": time[:, 0, 4:TIPS, 0],
    }


def changes_made(scenario, with_data, moves):
    cases, ends = cases_of(scenario), []
    for made in ({}, moves):
        trace = []
        for number, (walker, start, weights) in enumerate(cases):
            for array, original in zip(walker.state, start, strict=True):
                array[:] = original
            walker.model.layout.weights[:] = weights * with_data
            walker.chain.streams[:, 0] = np.arange(len(walker.chain.streams)) + 8 * number
            trace.append(walker.iterate(8, **made))
        states = [[walker.tree[field] for walker, *_ in cases] for field in range(3)]
        ends.append(statistics(cases[0][0].model, [np.array(each) for each in states], np.array(trace)))
    return {name: ends[1][name] - ends[0][name] for name in ends[0]}


def drifting(changes):
    """Thousands of means are compared in all, so the limit is 4.5 standard errors."""
    return [
        name
        for name, values in changes.items()
        if not (abs(values.mean(axis=0)) <= 4.5 * values.std(axis=0) / REPLICATES**0.5 + 1e-9).all()
    ]


@pytest.mark.parametrize("with_data", [False, True], ids=["prior", "posterior"])
@pytest.mark.parametrize(
    ("scenario", "move"),
    [(name, move) for name, each in SCENARIOS.items() for move in (*each.moves.split(), "all")],
)
def test_each_move_keeps_its_target(scenario, move, with_data):
    names = SCENARIOS[scenario].moves.split() if move == "all" else [move]
    changes = changes_made(scenario, with_data, {name: MOVES[name][0] for name in names})
    assert all(np.mean(changes[MOVES[name][1]] != 0) > 0.1 for name in names)
    assert drifting(changes) == []


def test_every_move_is_tested():
    tested = {move for scenario in SCENARIOS.values() for move in scenario.moves.split()}
    assert tested == set(Schedule._fields) - {"rounds"}


def test_regrafting_jumps_where_interchanges_cannot():
    rng = np.random.default_rng(6)
    tree = twins.draw_genealogy(rng, 40, [0.1, 0, 2, 1])
    rows = twins.evolve(rng, tree, 2000)
    truth = twins.walker_for(tree, rows).log_likelihood()
    # The two oldest tips on opposite sides of the root change places.
    sides = {}
    for tip in np.argsort(tree.time[tree.parent[:40]]):
        top = tip
        while tree.parent[top] != 78:
            top = tree.parent[top]
        sides[top] = tip
    first, second = sides.values()
    rows[first], rows[second] = rows[second], rows[first]
    walker = twins.walker_for(tree, rows)
    assert walker.log_likelihood() < truth - 300
    assert walker.log_likelihood(60, times=2, regrafts=1.0) > truth - 30


def test_parsimony_sets_stay_those_of_fitch():
    rng = np.random.default_rng(7)
    tree = twins.draw_genealogy(rng, 12, [0.3, 0, 2, 1])
    walker = twins.walker_for(tree, twins.evolve(rng, tree, 150))
    walker.iterate(5, regrafts=2.0)
    assert (walker.tree.parent != tree.parent).any()
    sets = (walker.work.parsimony.below[:, None] >> np.arange(4)[:, None] & 1).astype(bool)
    for node in range(12, 23):
        first, second = sets[walker.tree.children[node]]
        shared = first & second
        assert (sets[node] == np.where(shared.any(axis=0), shared, first | second)).all()
