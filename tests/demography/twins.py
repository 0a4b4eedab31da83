"""Plain, slow versions of what the demography kernels compute, and a simulator to feed them."""

import numpy as np
from scipy import linalg, stats

from coalkit.demography.genealogy import from_children
from coalkit.demography.priors import Densities, parse_prior
from coalkit.demography.sampler import COLUMNS, Model, Schedule, advance, new_chain
from coalkit.demography.sites import BASES, find_patterns
from coalkit.demography.substitution import rate_table
from coalkit.formats.alignment import Alignment

FREQUENCIES = np.array([0.4, 0.1, 0.3, 0.2])
IS_TRANSITION = np.array([[i != j and i // 2 == j // 2 for j in range(4)] for i in range(4)])
ALLOWED = {"R": "AG", "Y": "CT", "B": "CGT", "N": BASES, "-": BASES} | {base: base for base in BASES}
PRIORS = Densities(
    parse_prior("theta", "loguniform:0.03,0.6").density,
    parse_prior("growth", "uniform:-4,20").density,
    parse_prior("kappa", "lognormal:1,0.8").density,
    parse_prior("shape", "uniform:0.2,2").density,
)
RATE_TABLES = {categories: rate_table(categories) for categories in (1, 2, 4)}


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
    return from_children(np.array(children), np.array(time), np.array(parameters, dtype=float))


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


def chain_for(tree, rows, categories=1):
    model = Model(find_patterns(alignment_of(rows)), RATE_TABLES[categories], PRIORS, True, Schedule())
    chain = new_chain(model, tree)
    return chain._replace(partials=chain.partials._replace(frequencies=tuple(FREQUENCIES.tolist())))


def iterate(chain, rng, iterations=1, **moves):
    """Make only the given moves, and return the last row of the trace by name."""
    trace = np.empty((iterations, len(COLUMNS)))
    advance(chain._replace(schedule=Schedule(**moves)), True, trace, rng)
    return dict(zip(COLUMNS, trace[-1], strict=True))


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


def log_coalescent_density(time, theta, growth):
    """Interval by interval, from the times of the inner nodes."""
    total, start = 0.0, 0.0
    for events, end in enumerate(sorted(time)):
        lineages = len(time) + 1 - events
        span = (np.exp(growth * end) - np.exp(growth * start)) / growth if growth else end - start
        total += growth * end - np.log(theta) - lineages * (lineages - 1) / 2 * span / theta
        start = end
    return total
