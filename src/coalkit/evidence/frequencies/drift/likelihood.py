"""The Wishart likelihood of a population graph, and its maximum by Fisher scoring.

A branch with drift t adds t a a' to the covariance V of the populations' sample frequencies, where a holds
the share of each population's ancestry that passes through it. Sampling adds a known diagonal. With S the
observed second moments, the discrepancy is tr(V^-1 S) + log det V, both taken on the contrasts among
populations.
"""

import math
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.evidence.frequencies.drift.linear import add_row, clear, invert, multiply, solve
from coalkit.models.population_graph import NONE
from coalkit.runtime.compilation.jit import kernel, lean_kernel
from coalkit.runtime.compilation.references import by_reference
from coalkit.statistics.linear import RIDGE
from coalkit.statistics.tolerances import MOST_STEPS

LONGEST = 100.0
"""Over the total variance. A vanishing share of an endless branch would otherwise be fitted, by rounding."""


class Graph(NamedTuple):
    """The populations are the first nodes. The others may come in any order."""

    parent: Integers
    second: Integers
    """An admixed node's other parent; NONE for any other node."""
    value: Floats
    """The drift on the branch above a node, or for an admixed node the second parent's share. The two
    branches into an admixed node have no drift, since it could not be distinguished from the drift below
    it."""


class Moments(NamedTuple):
    observed: Floats
    """Second moments of allele frequencies, shaped (populations, populations)."""
    noise: Floats
    """Each population's variance from sampling."""
    scale: float
    """The log-likelihood is minus this times the discrepancy."""
    most_share: float = 1.0
    """That a second parent may be fitted. At a half, the major tree stays as it is."""
    held: int = NONE
    """A node whose value is not to be fitted."""


class DriftWorkspace(NamedTuple):
    order: Integers
    """The nodes, children first."""
    waiting: Integers
    partner: Integers
    """The derivative of V in a node's value is u v' + v u', where u is its own row and v is this row.
    That is the node itself for a drift, with a factor of a half, and a row past the nodes' for a
    proportion."""
    recipe: Floats
    """Each v as a sum of the nodes' rows, shaped (admixed nodes, nodes)."""
    ancestry: Floats
    """a for each node, and then each v, shaped (rows, populations)."""
    precision: Floats
    """V^-1, as a quadratic form in the frequencies themselves."""
    product: Floats
    whitened: Floats
    residual: Floats
    gram: Floats
    gradient: Floats
    information: Floats
    system: Floats
    free: Integers
    step: Floats
    before: Floats


def new_workspace(populations: int, most_admixed: int) -> DriftWorkspace:
    nodes = 2 * (populations + most_admixed) - 1
    rows = nodes + most_admixed
    order, waiting, partner, free = np.zeros((4, nodes), dtype=np.int64)
    precision, product = np.zeros((2, populations, populations))
    ancestry, whitened, residual = np.zeros((3, rows, populations))
    gradient, step, before = np.zeros((3, nodes))
    recipe, gram = np.zeros((most_admixed, nodes)), np.zeros((rows, rows))
    information, system = np.zeros((2, nodes, nodes + 1))
    matrices = recipe, ancestry, precision, product, whitened, residual, gram, gradient, information, system
    return DriftWorkspace(order, waiting, partner, *matrices, free, step, before)


@kernel
def fit_graph(graph: Graph, moments: Moments, work: DriftWorkspace, tolerance: float) -> float:
    """Set the values to their best, to within `tolerance` in log-likelihood, and return the discrepancy.

    An infinite tolerance only evaluates. The workspace is left with the derivatives at the result.
    """
    graph, moments, work = by_reference(graph), by_reference(moments), by_reference(work)
    sort_nodes(graph, work)
    value = minimise(graph, moments, work, tolerance / moments.scale, math.inf)
    differentiate(graph, moments, work)
    return value


@lean_kernel
def sort_nodes(graph: Graph, work: DriftWorkspace) -> bool:
    """Return False if a node is its own ancestor."""
    size, count = len(graph.parent), 0
    for node in range(size):
        work.waiting[node] = 0
    for edge in range(2 * size):
        parent = graph.second[edge >> 1] if edge & 1 else graph.parent[edge >> 1]
        if parent != NONE:
            work.waiting[parent] += 1
    for node in range(size):
        if work.waiting[node] == 0:
            work.order[count], count = node, count + 1
    for place in range(2 * size):
        if place >> 1 == count:
            return False
        node = work.order[place >> 1]
        parent = graph.second[node] if place & 1 else graph.parent[node]
        if parent != NONE:
            work.waiting[parent] -= 1
            if work.waiting[parent] == 0:
                work.order[count], count = parent, count + 1
    return True


@lean_kernel
def _sum_upward(graph: Graph, work: DriftWorkspace, rows: Floats, columns: int, num_admixed: int) -> None:
    """Given the populations' rows, fill each other row with the same sum of them as its `ancestry` is."""
    size = len(graph.parent)
    clear(rows, len(work.precision), size + num_admixed, columns)
    for place in range(size - 1):
        node = work.order[place]
        share = 0.0 if graph.second[node] == NONE else graph.value[node]
        add_row(rows, graph.parent[node], rows, node, 1.0 - share, 0, columns)
        if graph.second[node] != NONE:
            add_row(rows, graph.second[node], rows, node, share, 0, columns)
    for admixed in range(num_admixed):
        for node in range(size):
            if work.recipe[admixed, node] != 0.0:
                add_row(rows, size + admixed, rows, node, work.recipe[admixed, node], 0, columns)


@lean_kernel
def discrepancy(graph: Graph, moments: Moments, work: DriftWorkspace) -> float:
    ancestry, covariance, size = work.ancestry, work.precision, len(work.precision)
    clear(ancestry, 0, size, size)
    clear(covariance, 0, size, size)
    for population in range(size):
        ancestry[population, population], covariance[population, population] = 1.0, moments.noise[population]
    _sum_upward(graph, work, ancestry, size, 0)
    for node in range(len(graph.parent)):
        if graph.second[node] == NONE and graph.parent[node] != NONE:
            for row in range(size):
                if ancestry[node, row] != 0.0:
                    add_row(covariance, row, ancestry, node, graph.value[node] * ancestry[node, row], 0, size)
    # The contrasts are with the first population.
    for row in range(1, size):
        shift = covariance[0, 0] - covariance[row, 0]
        for column in range(1, size):
            covariance[row, column] += shift - covariance[0, column]
    total = invert(covariance, 1, size)
    clear(covariance, 0, 1, size)
    for row in range(1, size):
        add_row(covariance, 0, covariance, row, -1.0, 1, size)
    for row in range(1, size):
        covariance[row, 0] = covariance[0, row]
        covariance[0, 0] -= covariance[0, row]
    for row in range(size):
        for column in range(size):
            total += covariance[row, column] * moments.observed[row, column]
    return total


@lean_kernel
def _find_recipes(graph: Graph, work: DriftWorkspace) -> int:
    """v is the covariance with the populations of the second parent, less that of the first."""
    size, count = len(graph.parent), 0
    for admixed in range(size):
        work.partner[admixed] = admixed
        if graph.second[admixed] == NONE:
            continue
        work.partner[admixed], row = size + count, work.recipe[count]
        clear(work.recipe, count, count + 1, size)
        row[graph.second[admixed]] += 1.0
        row[graph.parent[admixed]] -= 1.0
        for place in range(size):
            node = work.order[place]
            if graph.second[node] != NONE:
                row[graph.second[node]] += graph.value[node] * row[node]
                row[graph.parent[node]] += (1.0 - graph.value[node]) * row[node]
            elif graph.parent[node] != NONE:
                row[graph.parent[node]] += row[node]
            row[node] *= (
                graph.value[node] if graph.second[node] == NONE and graph.parent[node] != NONE else 0.0
            )
        count += 1
    return count


@lean_kernel
def differentiate(graph: Graph, moments: Moments, work: DriftWorkspace) -> None:
    """After `discrepancy`: minus its gradient, and its expected second derivatives."""
    size, nodes, gram = len(work.precision), len(graph.parent), work.gram
    admixed = _find_recipes(graph, work)
    multiply(work.precision, moments.observed, work.product, size)
    multiply(work.product, work.precision, work.residual, size)
    clear(work.whitened, 0, size, size)
    for row in range(size):
        add_row(work.whitened, row, work.precision, row, 1.0, 0, size)
        add_row(work.residual, row, work.precision, row, -1.0, 0, size)
    _sum_upward(graph, work, work.ancestry, size, admixed)
    _sum_upward(graph, work, work.whitened, size, admixed)
    _sum_upward(graph, work, work.residual, size, admixed)
    for row in range(nodes + admixed):
        for column in range(size):
            gram[column, row] = work.whitened[row, column]
    _sum_upward(graph, work, gram, nodes + admixed, admixed)
    for one in range(nodes):
        partner, total = work.partner[one], 0.0
        factor = 1.0 if partner == one else 2.0
        for column in range(size):
            total += work.residual[one, column] * work.ancestry[partner, column]
        work.gradient[one] = factor * total
        for other in range(nodes):
            second = work.partner[other]
            both = gram[one, other] * gram[partner, second] + gram[one, second] * gram[partner, other]
            work.information[one, other] = factor * both * (0.5 if second == other else 1.0)


@lean_kernel
def _find_step(graph: Graph, moments: Moments, work: DriftWorkspace) -> float:
    """Newton's step, with each value that it would take past a bound pinned there.

    Return its predicted gain.
    """
    size, step, system, count = len(graph.parent), work.step, work.system, 0
    most_share = moments.most_share
    for node in range(size):
        step[node], is_proportion = 0.0, graph.second[node] != NONE
        is_held = (
            graph.value[node] <= 0.0
            if work.gradient[node] < 0.0
            else is_proportion and graph.value[node] >= most_share
        )
        if graph.parent[node] != NONE and not is_held and node != moments.held:
            work.free[count], count = node, count + 1
    for attempt in range(size):
        for row in range(count):
            node = work.free[row]
            system[row, count] = work.gradient[node]
            for other in range(size if attempt else 0):
                system[row, count] -= work.information[node, other] * step[other]
            for column in range(row, count):
                system[row, column] = work.information[node, work.free[column]]
            system[row, row] += RIDGE * (system[row, row] + (graph.second[node] != NONE))
            system[row, row] += 1e-100
        solve(system, count)
        kept = 0
        for row in range(count):
            node = work.free[row]
            wanted = graph.value[node] + step[node] + system[row, count]
            allowed = max(wanted, 0.0) if graph.second[node] == NONE else min(max(wanted, 0.0), most_share)
            step[node] = allowed - graph.value[node]
            if allowed == wanted:
                work.free[kept], kept = node, kept + 1
        if kept == count:
            break
        count = kept
    gain = 0.0
    for node in range(size):
        gain += 0.5 * step[node] * work.gradient[node]
    return gain


@lean_kernel
def _find_cautious_step(graph: Graph, moments: Moments, work: DriftWorkspace) -> float:
    """Move the one value that gains most by itself."""
    best, most, change = 0, 0.0, 0.0
    for node in range(len(graph.parent)):
        wanted = max(graph.value[node] + work.gradient[node] / (work.information[node, node] + RIDGE), 0.0)
        move = (wanted if graph.second[node] == NONE else min(wanted, moments.most_share)) - graph.value[node]
        work.step[node] = 0.0
        if graph.parent[node] != NONE and node != moments.held and 0.5 * move * work.gradient[node] > most:
            best, most, change = node, 0.5 * move * work.gradient[node], move
    work.step[best] = change
    return most


@lean_kernel
def minimise(
    graph: Graph, moments: Moments, work: DriftWorkspace, tolerance: float, hopeless: float
) -> float:
    """The nodes must be sorted. Stop early if the discrepancy plainly cannot fall below `hopeless`."""
    size, value = len(graph.parent), discrepancy(graph, moments, work)
    longest = 1.0
    for population in range(len(moments.noise)):
        longest += LONGEST * moments.observed[population, population]
    for taken in range(MOST_STEPS if tolerance < math.inf else 0):
        differentiate(graph, moments, work)
        gain = _find_step(graph, moments, work)
        if not gain > tolerance:
            gain = _find_cautious_step(graph, moments, work)
        if not gain > tolerance or (taken > 0 and value - 4.0 * gain > hopeless):
            break
        share, trial = 1.0, math.nan
        for node in range(size):
            work.before[node] = graph.value[node]
        while not trial < value and share > 0.0:
            # The last try goes back to the start, so that the workspace is that of the values.
            share = 0.0 if share < 1e-4 else share
            for node in range(size):
                most = longest if graph.second[node] == NONE else moments.most_share
                graph.value[node] = min(work.before[node] + share * work.step[node], most)
            trial, share = discrepancy(graph, moments, work), 0.3 * share
        if not trial < value:
            break
        value = trial
    return value
