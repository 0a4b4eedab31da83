"""Plain, slow versions of what the demography kernels compute, and a simulator to feed them."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import integrate, linalg, stats

from coalkit.analyses.demography.inputs.clock import Clock
from coalkit.analyses.demography.inputs.loci import LocusData
from coalkit.analyses.demography.mcmc.chain import new_chain
from coalkit.analyses.demography.mcmc.sampler import Task, advance, new_workspace
from coalkit.analyses.demography.mcmc.schedule import Schedule
from coalkit.analyses.demography.mcmc.starts import new_state
from coalkit.analyses.demography.mcmc.tuning import TUNING_ITERATIONS
from coalkit.analyses.demography.model.priors import parse_prior
from coalkit.analyses.demography.model.specification import LOG_LIKELIHOOD, DemographicModel
from coalkit.formats.alignments.alignment import Alignment
from coalkit.phylogeny.genealogy import Genealogy, from_children
from coalkit.phylogeny.sites import BASES, find_patterns
from coalkit.phylogeny.substitution import rate_table

FREQUENCIES = np.array([0.4, 0.1, 0.3, 0.2])
IS_TRANSITION = np.array([[i != j and i // 2 == j // 2 for j in range(4)] for i in range(4)])
ALLOWED = {"R": "AG", "Y": "CT", "B": "CGT", "N": BASES, "-": BASES} | {base: base for base in BASES}
PRIORS = {
    "theta": "loguniform:0.03,0.6",
    "growth": "uniform:-4,20",
    "kappa": "lognormal:1,0.8",
    "shape": "uniform:0.2,2",
}
RATE_TABLES = {categories: rate_table(categories) for categories in (1, 2, 4)}


class Drawn(NamedTuple):
    parent: np.ndarray
    children: np.ndarray
    time: np.ndarray
    parameters: np.ndarray
    """Theta, growth, kappa and shape."""


def drawn(children, time, parameters):
    return Drawn(*from_children(np.array(children), np.array(time)), np.array(parameters, dtype=float))


def rate_matrix(kappa):
    matrix = np.where(IS_TRANSITION, kappa, 1.0) * FREQUENCIES
    matrix -= np.diag(matrix.sum(axis=1))
    return matrix / -(FREQUENCIES @ np.diag(matrix))


def gamma_rates(shape, categories):
    medians = stats.gamma.ppf((np.arange(categories) + 0.5) / categories, shape)
    return medians / medians.mean()


def draw_genealogy(rng, tips, parameters):
    """From the coalescent; None if, under decline, the lineages never meet."""
    theta, growth = parameters[:2]
    children, time, lineages, clock = [[-1, -1]] * tips, [0.0] * tips, list(range(tips)), 0.0
    while (count := len(lineages)) > 1:
        clock += rng.exponential(2 * theta / (count * (count - 1)))
        if growth * clock <= -1:
            return None
        children.append([lineages.pop(rng.integers(len(lineages))) for _ in range(2)])
        lineages.append(len(time))
        time.append(np.log1p(growth * clock) / growth if growth else clock)
    return drawn(children, time, parameters)


def draw_dated(rng, ages, knots, sizes, growth=0.0):
    """The same for tips of any ages and a size that changes at knots, from one event to the next."""
    children, time, lineages, now = [[-1, -1]] * len(ages), list(ages), [], 0.0
    for end in [*sorted({*ages, *knots}), np.inf]:
        piece = np.searchsorted(knots, now, side="right") - 1
        while (count := len(lineages)) > 1:
            size = sizes[piece] * np.exp(-growth * (now - knots[piece]))
            wait = rng.exponential(2 * size / (count * (count - 1)))
            now += wait if not growth else np.log1p(growth * wait) / growth if growth * wait > -1 else np.inf
            if now >= end:
                break
            children.append([lineages.pop(rng.integers(len(lineages))) for _ in range(2)])
            lineages.append(len(time))
            time.append(now)
        now = end
        lineages += [tip for tip, age in enumerate(ages) if age == end]
    return from_children(np.array(children), np.array(time)) if len(lineages) == 1 else None


def evolve(rng, tree, columns, categories=1):
    """Sequences as text, for a genealogy whose nodes are numbered from young to old."""
    values, vectors = np.linalg.eig(rate_matrix(tree.parameters[2]))
    inverse = np.linalg.inv(vectors)
    rates = rng.choice(gamma_rates(tree.parameters[3], categories), columns)
    bases = {len(tree.time) - 1: rng.choice(4, columns, p=FREQUENCIES)}
    for node in reversed(range(len(tree.time) - 1)):
        above = tree.parent[node]
        decay = np.exp(np.outer(rates * (tree.time[above] - tree.time[node]), values))
        chances = ((vectors[bases[above]] * decay) @ inverse).real
        bases[node] = (rng.random((columns, 1)) > chances.cumsum(axis=1)[:, :3]).sum(axis=1)
    return ["".join(BASES[base] for base in bases[tip]) for tip in range(len(tree.time) // 2 + 1)]


def alignment_of(rows):
    letters = np.array([list(row.encode()) for row in rows], dtype=np.uint8)
    return Alignment(tuple(f"s{number}" for number in range(len(rows))), letters)


def model_of(loci, knots, categories, priors):
    """The clock's rate is estimated if it has a prior, and the loci's if there are several."""
    history = "skygrid" if len(knots) > 1 else "exponential"
    parsed = {name: parse_prior(name, text) for name, text in priors.items()}
    clock, rates = Clock(timed="clock_rate" in priors), None if len(loci) > 1 else (1.0,)
    model = DemographicModel(loci, history, knots, clock, categories, parsed, rates)
    model.layout.frequencies[:] = FREQUENCIES
    return model


class Walker:
    """One chain, which makes only the moves that it is told to."""

    def __init__(self, model, trees, parameters, seed):
        self.model, self.work = model, new_workspace(model)
        self.state = new_state(trees, parameters)
        self.chain = new_chain(model, self.state, [seed])
        self.tree = self.chain.trees

    def iterate(self, iterations=1, **moves):
        """Returns the last row of the trace."""
        trace = np.empty((iterations, self.model.num_columns))
        task = Task(TUNING_ITERATIONS, 0, len(self.model.loci), joint=True)
        advance(self.chain._replace(schedule=Schedule()), self.work, task, trace[:1])
        if moves:
            advance(self.chain._replace(schedule=Schedule(**moves)), self.work, task, trace)
        return trace[-1 if moves else 0]

    def log_likelihood(self, iterations=1, **moves):
        return self.model.locus_column(self.iterate(iterations, **moves), LOG_LIKELIHOOD).sum()

    def drawn(self):
        values = self.chain.values
        return Drawn(
            *self.tree, np.array([values.sizes[0], values.growth[0], values.kappas[0], values.shapes[0]])
        )


def walker_for(tree, rows, categories=1):
    """On one undated locus."""
    alignment = alignment_of(rows)
    locus = LocusData("1", alignment.names, find_patterns(alignment), (), np.zeros((len(rows), 2)))
    model = model_of([locus], np.zeros(1), categories, PRIORS)
    parameters = np.ones(model.num_parameters)
    values = model.values(parameters)
    values.sizes[0], values.growth[0], values.kappas[0], values.shapes[0] = tree.parameters
    return Walker(model, [Genealogy(*tree[:3])], parameters, 1)


def log_likelihood(tree, rows, categories=1, alter=lambda node, matrix: matrix):
    """Pruning over every column with matrix exponentials. `alter` may change a branch's rate matrix."""
    matrix, by_category = rate_matrix(tree.parameters[2]), []
    for rate in gamma_rates(tree.parameters[3], categories):
        below = {
            tip: np.array([[base in ALLOWED[letter] for base in BASES] for letter in row], dtype=float)
            for tip, row in enumerate(rows)
        }
        logs = np.zeros(len(rows[0]))
        for node in np.argsort(tree.time)[len(rows) :]:
            product = 1.0
            for child in tree.children[node]:
                length = rate * (tree.time[node] - tree.time[child])
                product = product * (below[child] @ linalg.expm(alter(child, matrix) * length).T)
            logs += np.log(product.max(axis=1))
            below[node] = product / product.max(axis=1, keepdims=True)
        by_category.append(logs + np.log(below[node] @ FREQUENCIES / categories))
    return np.logaddexp.reduce(by_category).sum()


def log_coalescent_density(time, knots, sizes, growth):
    """Stretch by stretch between events, with the integral of 1 / size found numerically."""

    def size(age):
        piece = np.searchsorted(knots, age, side="right") - 1
        return sizes[piece] * np.exp(-growth * (age - knots[piece]))

    tips, inner = np.split(time, [len(time) // 2 + 1])
    total = -sum(np.log(size(age)) for age in inner)
    for start, end in itertools.pairwise(sorted({*time, *knots})):
        lineages = np.sum(tips <= start) - np.sum(inner <= start)
        total -= lineages * (lineages - 1) / 2 * integrate.quad(lambda age: 1 / size(age), start, end)[0]
    return total
