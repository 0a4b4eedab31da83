"""Random admixture graphs, and plain descriptions by which to compare them."""

import numpy as np

from coalkit.models.population_graph import NONE, build_graph


def random_graph(seed, num_populations, num_pulses, drift_at_pulses=True):
    """Lineages are followed back in time, so that cycles may overlap and sources may be unsampled."""
    rng = np.random.default_rng(seed)
    size = 2 * (num_populations + num_pulses) - 1
    parents, lengths = np.full((2, size), NONE), rng.uniform(0.05, 0.5, (2, size))
    proportion = np.zeros(size)
    ends = [(0, node) for node in range(num_populations)]
    for node in range(num_populations, size):
        ends = [ends[place] for place in rng.permutation(len(ends))]
        parents[ends.pop()] = node
        if num_pulses and (len(ends) < 2 or rng.random() < 0.4):
            num_pulses, proportion[node] = num_pulses - 1, rng.uniform(0.05, 0.95)
            lengths[:, node] *= drift_at_pulses
            ends += [(0, node), (1, node)]
        else:
            # Joining the two parents of one node would make a cycle that nothing can identify.
            joined = next(iter(np.flatnonzero((parents == node).any(axis=0))))
            parents[ends.pop(next((k for k, end in enumerate(ends) if end[1] != joined), 0))] = node
            ends.append((0, node))
    lengths[1, parents[1] == NONE] = 0
    return build_graph(*parents, *lengths, proportion)


def paths_to_root(graph, node):
    """Each as its chance, and the length of every edge on it."""
    if node == graph.root:
        return [(1.0, {})]
    ways = [(graph.parent[node], 1 - graph.proportion[node], graph.length[node])]
    if graph.second[node] != NONE:
        ways.append((graph.second[node], graph.proportion[node], graph.second_length[node]))
    return [
        (share * chance, {(node, side): length, **edges})
        for side, (parent, share, length) in enumerate(ways)
        for chance, edges in paths_to_root(graph, parent)
    ]


def shared_drift(graph):
    """By pair of populations: the mean length that their paths to the root have in common."""
    paths = [paths_to_root(graph, node) for node in range(graph.num_populations)]
    return np.array(
        [
            [
                sum(p * q * sum(a[edge] for edge in a if edge in b) for p, a in one for q, b in other)
                for other in paths
            ]
            for one in paths
        ]
    )


def distances(graph):
    """The f2 of each pair, in units of drift."""
    shared = shared_drift(graph)
    return np.diag(shared)[:, None] + np.diag(shared) - 2 * shared


def describe(graph, names):
    """Equal for graphs that differ only in the numbers of their nodes."""
    texts = list(names)
    for node, children in graph.children().items():
        parts = []
        for rank, child in enumerate(children):
            is_minor = graph.second[child] == node and (graph.parent[child] != node or rank == 1)
            length = graph.second_length[child] if is_minor else graph.length[child]
            parts.append(f"{texts[child]}:{length:.4g}" + f"@{graph.proportion[child]:.4g}" * bool(is_minor))
        texts.append(f"({','.join(sorted(parts))})")
    return texts[-1]
