"""The ways in which size may change through time. To add one, implement `SizeHistory`, and its move."""

import math
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from coalkit.analyses.demography.chain import Schedule
from coalkit.analyses.demography.priors import default_growth_prior
from coalkit.arrays import Floats


class SizeHistory(Protocol):
    """Every history is a `Curve`, which is all that the moves of genealogies know of it."""

    name: ClassVar[str]

    @property
    def knots(self) -> Floats: ...

    @property
    def description(self) -> str: ...

    def default_priors(self, diversity: float) -> dict[str, str]:
        """For the parameters that it has besides the size at the present."""
        ...

    def with_moves(self, schedule: Schedule) -> Schedule:
        """Add the moves of its parameters."""
        ...


@dataclass(frozen=True)
class Constant:
    name: ClassVar[str] = "constant"
    description = "constant size"
    knots = np.zeros(1)

    def default_priors(self, diversity: float) -> dict[str, str]:
        return {}

    def with_moves(self, schedule: Schedule) -> Schedule:
        return schedule._replace(size=1)


@dataclass(frozen=True)
class Exponential:
    name: ClassVar[str] = "exponential"
    description = "exponential growth"
    knots = np.zeros(1)

    def default_priors(self, diversity: float) -> dict[str, str]:
        return {"growth": default_growth_prior(diversity)}

    def with_moves(self, schedule: Schedule) -> Schedule:
        return schedule._replace(size=1, ridge=2, rounds=max(schedule.rounds, 8))


@dataclass(frozen=True, eq=False)
class Skygrid:
    """The size is constant between knots, and its log takes a normal step at each (Gill et al. 2013)."""

    name: ClassVar[str] = "skygrid"
    knots: Floats

    @property
    def description(self) -> str:
        return f"skygrid of {len(self.knots)} cells"

    def default_priors(self, diversity: float) -> dict[str, str]:
        # Whatever the number of cells, the steps then typically add up to 2, or a sevenfold change.
        # The first cell may hold no coalescence, and then nothing but its neighbour bounds it from above.
        return {
            "theta": "loguniform:1e-8,1e6",
            "precision": f"lognormal:{math.log((len(self.knots) - 1) / 4):.2f},2",
        }

    def with_moves(self, schedule: Schedule) -> Schedule:
        # Few stretches of the genealogy across the knots are accepted, so more are tried.
        more = {"scale": 2 * schedule.scale, "free_scale": 3 * schedule.free_scale}
        return schedule._replace(skygrid=3, bumps=4, rounds=max(schedule.rounds, 8), **more)


MODELS = (Constant.name, Exponential.name, Skygrid.name)
