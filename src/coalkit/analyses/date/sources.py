"""The input of `date`, be it genotypes or spectra, with the graphs that it may have."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from coalkit.account import Account
from coalkit.analyses.infer.result import Inference
from coalkit.analyses.infer.run import Run
from coalkit.analyses.infer.settings import Settings
from coalkit.data.options import InputOptions
from coalkit.data.spectra import PairSpectra
from coalkit.errors import InputError, LimitError
from coalkit.formats.input_kind import InputKind
from coalkit.models.branch import SURE_SUPPORT
from coalkit.models.graph_rooting import root_near
from coalkit.models.population_graph import PopulationGraph
from coalkit.models.population_tree import from_named
from coalkit.models.sample import Sample
from coalkit.runtime.parallel import Workers

MOST_POPULATIONS = 150


@dataclass(frozen=True, eq=False, kw_only=True)
class Source:
    kind: InputKind
    run: Run
    account: Account
    spectra: Callable[[int], PairSpectra]
    """From subsamples of at most so many copies."""
    graph: PopulationGraph
    root_is_open: bool = False
    shape_is_open: bool = False
    """Whether the spectra are still to choose among the roots, and the trees, near `graph`."""
    pulse_supports: Mapping[tuple[str, ...], float | None] = field(default_factory=dict)
    clade_supports: Mapping[frozenset[str], float | None] = field(default_factory=dict)
    is_thinned: bool = False
    sites: float | None = None
    sites_source: str | None = None
    samples: tuple[Sample, ...] = ()
    set_aside: tuple[str, ...] = ()

    @property
    def populations(self) -> tuple[str, ...]:
        return self.run.populations


@dataclass(frozen=True, eq=False)
class Request:
    """What the user asked for, whatever the input is."""

    options: InputOptions
    settings: Settings
    sequence_length: float | None
    seed: int
    folder: Path | None
    workers: Workers

    def start(self, populations: tuple[str, ...]) -> Run:
        if len(populations) > MOST_POPULATIONS:
            raise LimitError(
                f"there are {len(populations):,} populations, and the limit for dates is {MOST_POPULATIONS}; "
                "use --populations to group samples, or --only"
            )
        return Run.of(populations, self.settings, self.seed, self.folder, self.workers)

    def given_graph(self, run: Run) -> PopulationGraph:
        models = self.settings.models
        if models.num_edges:
            graphs = [root_near(each, run.outgroup) for each in models.graphs(run.populations)]
        else:
            graphs = models.trees(run.populations, run.outgroup, must_be_binary=True)
        if len(graphs) > 1:
            raise InputError(
                f"--tree holds {len(graphs)} models; give one, or let `infer --tree` choose among them"
            )
        return graphs[0]


def graph_of(found: Inference) -> PopulationGraph:
    numbers = {name: number for number, name in enumerate(found.populations)}
    return found.population_graph or from_named(found.tree, numbers)


def clade_supports(found: Inference) -> dict[frozenset[str], float | None]:
    return {frozenset(each.populations): each.support for each in found.branches}


def has_doubtful_root(found: Inference, run: Run) -> bool:
    return not run.outgroup and (found.root_support or 0) < SURE_SUPPORT
