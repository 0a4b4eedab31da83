"""What `estimate_demography` returns."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from coalkit.arrays import Floats
from coalkit.demography.chains import Run
from coalkit.demography.diagnostics import Summary
from coalkit.models.tree import Tree


@dataclass(frozen=True)
class AlignmentFacts:
    sequences: int
    sites: int
    variable_sites: int
    base_frequencies: dict[str, float]


@dataclass(frozen=True)
class RealUnits:
    """The estimates in individuals, and in generations or years."""

    mutation_rate: float
    time_unit: str
    generation_time: float | None
    parameters: dict[str, Summary]
    """`size` (today's effective number of gene copies), `growth_rate` and `root_age`. With a rate per year
    and no generation time, `size_times_generation_time` takes the place of `size`."""


@dataclass(frozen=True, eq=False)
class Demography:
    """The posterior of Theta = N mu and of G = g / mu, with time in expected substitutions per site."""

    converged: bool
    parameters: dict[str, Summary]
    """`theta`, `kappa` and `root_height`; also `growth` and the gamma `shape` if the model has them."""
    log_likelihood: Summary
    real_units: RealUnits | None
    warnings: list[str]
    model: str
    method: str
    rate_categories: int
    priors: dict[str, str]
    alignment: AlignmentFacts
    names: tuple[str, ...] = field(repr=False)
    _run: Run = field(repr=False)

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

    def draws(self, name: str) -> Floats:
        """Chains x draws after the burn-in, of a parameter, `tree_length` or `log_likelihood`."""
        if name not in (*self.parameters, "tree_length", "log_likelihood"):
            raise KeyError(name)
        return self._run.draws(name)

    def trees(self) -> Iterator[tuple[int, Tree]]:
        """Genealogies sampled evenly after the burn-in, each with its place in `draws(...).ravel()`."""
        run = self._run
        strides, burn_in = run.strides(run.iterations), run.burn_in()
        for chain, records in enumerate(run.records):
            for row, (parent, time) in enumerate(zip(records.parents, records.times, strict=True)):
                draw = (row + 1) * strides.trees // strides.draws - 1 - burn_in
                if draw < 0:
                    continue
                order = np.argsort(time, kind="stable")
                renumbered = np.append(np.argsort(order)[parent[order[:-1]]], -1)
                length = np.append(time[parent[order[:-1]]] - time[order[:-1]], np.nan)
                tree = Tree(renumbered, length, self.names + ("",) * (len(self.names) - 1), rooted=True)
                yield chain * (len(records.trace) - burn_in) + draw, tree

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "converged": self.converged,
            "parameters": {name: asdict(summary) for name, summary in self.parameters.items()},
            "log_likelihood": asdict(self.log_likelihood),
            "real_units": self.real_units and asdict(self.real_units),
            "warnings": self.warnings,
            "model": self.model,
            "method": self.method,
            "biased": self.method == "bootstrap",
            "rate_categories": self.rate_categories,
            "priors": self.priors,
            "alignment": asdict(self.alignment),
            "chains": self.chains,
            "iterations": self.iterations,
            "seed": self.seed,
        }
