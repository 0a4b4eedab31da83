"""What `estimate_demography` returns."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from coalkit.analyses.demography.chains import Run
from coalkit.analyses.demography.diagnostics import Summary
from coalkit.analyses.demography.model import Model
from coalkit.analyses.demography.quantities import Quantities
from coalkit.analyses.demography.sampling_times import SamplingTimes
from coalkit.arrays import Floats
from coalkit.models.tree import Tree


@dataclass(frozen=True)
class AlignmentFacts:
    """Of all the loci together."""

    sequences: int
    sites: int
    variable_sites: int
    base_frequencies: dict[str, float]


@dataclass(frozen=True)
class LocusFacts:
    name: str
    sequences: int
    sites: int
    variable_sites: int
    inheritance: float
    rate: float | None
    """Relative to the clock's; None if it is estimated."""
    subsets: tuple[str, ...]


@dataclass(frozen=True)
class RealUnits:
    """The estimates of an undated sample in individuals, and in generations or years."""

    mutation_rate: float
    time_unit: str
    generation_time: float | None
    parameters: dict[str, Summary]
    """`size` (today's effective number of gene copies), `growth_rate` and `root_age`. With a rate per year
    and no generation time, `size_times_generation_time` takes the place of `size`."""


@dataclass(frozen=True)
class Scale:
    """The units of ages and sizes through time, and the factors that lead to them from the chain's own."""

    age_unit: str
    size_unit: str
    age_factor: float = 1.0
    size_factor: float = 1.0


@dataclass(frozen=True)
class Cell:
    """The size in one cell of a skygrid, in the units of `Demography.scale`."""

    age: float
    """The cell's middle; for the last cell, which has no end, its start."""
    from_age: float
    to_age: float | None
    median: float
    hpd: tuple[float, float]
    """The shortest 95% interval on a log scale."""
    ess: float
    rhat: float


@dataclass(frozen=True, eq=False)
class Demography:
    """The posterior of a population's size through time, and of the genealogies that tell of it."""

    converged: bool
    parameters: dict[str, Summary]
    """`theta`, `kappa` and `root_height`, and whichever others the model has. With dates, those include
    `clock_rate`, `size` and `root_age`. With several loci, each one's own end in a dot and its name."""
    log_likelihood: Summary
    real_units: RealUnits | None
    size_history: list[Cell] | None
    scale: Scale
    dates: SamplingTimes | None
    temporal_signal: bool | None
    """Whether the dates bound the clock rate; None unless it is estimated from them alone."""
    failed_checks: list[str]
    """If there are any, the estimates are not sound, however well the chains have converged."""
    skipped_checks: list[str]
    warnings: list[str]
    model: str
    method: str
    rate_categories: int
    priors: dict[str, str]
    alignment: AlignmentFacts
    loci: list[LocusFacts]
    names: tuple[str, ...] = field(repr=False)
    _model: Model = field(repr=False)
    _run: Run = field(repr=False)
    _draws: Quantities = field(repr=False)

    @property
    def seed(self) -> int:
        return self._run.seed

    @property
    def chains(self) -> int:
        return len(self._run.states)

    @property
    def iterations(self) -> int:
        """Made by each chain, burn-in included."""
        return self._run.iterations

    @property
    def history_description(self) -> str:
        return self._model.history.description

    def columns(self) -> dict[str, Floats]:
        """Every quantity that `draws` knows."""
        return self._draws.parameters | self._draws.cells | self._draws.others

    def draws(self, name: str) -> Floats:
        """Chains x draws after the burn-in, of a parameter, `tree_length`, `log_likelihood` or a cell."""
        return self.columns()[name]

    def sizes_at(self, ages: Floats, most_draws: int = 20_000) -> Floats:
        """Draws x ages: the size through time, in the units of `scale`."""
        trace = self._run.kept(self._model).reshape(-1, self._model.num_columns)
        values, knots = self._model.values(trace[:: len(trace) // most_draws + 1]), self._model.history.knots
        times = np.asarray(ages) / self.scale.age_factor
        pieces = np.searchsorted(knots, times, side="right") - 1
        # A fast change, carried far past its own draw's root, would overflow.
        folds = np.clip(-values.growth * (times - knots[pieces]), -200, 200)
        return self.scale.size_factor * values.sizes[:, pieces] * np.exp(folds)

    def names_at(self, locus: int = 0) -> tuple[str, ...]:
        return self._model.loci[locus].names

    def trees(self, locus: int = 0) -> Iterator[tuple[int, Tree]]:
        """A locus's genealogies from after the burn-in, each with its place in `draws(...).ravel()`.

        Lengths are in the unit of `root_age` or, if there is none, of `root_height`.
        """
        run, nodes, names = self._run, self._model.nodes_of(locus), self.names_at(locus)
        strides, burn_in = run.strides(run.iterations), run.burn_in(self._model)
        for chain, records in enumerate(run.records):
            for row, (parent, time) in enumerate(
                zip(records.parents[:, nodes], records.times[:, nodes], strict=True)
            ):
                draw = (row + 1) * strides.trees // strides.draws - 1 - burn_in
                if draw < 0:
                    continue
                order = np.append(
                    np.arange(len(names)), len(names) + np.argsort(time[len(names) :], kind="stable")
                )
                renumbered = np.append(np.argsort(order)[parent[order[:-1]]], -1)
                length = np.append(time[parent[order[:-1]]] - time[order[:-1]], np.nan)
                tree = Tree(renumbered, length, names + ("",) * (len(names) - 1), rooted=True)
                yield chain * (len(records.trace) - burn_in) + draw, tree

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        history: dict[str, Any] = {}
        if self.size_history is not None:
            history["size_history"] = [asdict(cell) for cell in self.size_history]
            history["size_history_units"] = {"age": self.scale.age_unit, "size": self.scale.size_unit}
        return {
            "converged": self.converged,
            "parameters": {name: asdict(summary) for name, summary in self.parameters.items()},
            "log_likelihood": asdict(self.log_likelihood),
            "real_units": self.real_units and asdict(self.real_units),
            **history,
            "dates": self.dates and asdict(self.dates),
            "temporal_signal": self.temporal_signal,
            "failed_checks": self.failed_checks,
            "skipped_checks": self.skipped_checks,
            "warnings": self.warnings,
            "model": self.model,
            "method": self.method,
            "biased": self.method == "bootstrap",
            "rate_categories": self.rate_categories,
            "priors": self.priors,
            "alignment": asdict(self.alignment),
            "loci": [asdict(locus) for locus in self.loci],
            "chains": self.chains,
            "iterations": self.iterations,
            "seed": self.seed,
        }
