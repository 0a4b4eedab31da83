"""Will parsimony resolve the quartet AB|CD, and with how many sites?"""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from coalkit.analyses.design.parsimony_outcome import (
    MAX_SITES,
    ParsimonyOutcome,
    Support,
    outcome,
    sites_needed,
)
from coalkit.analyses.design.site_support import SiteModel, site_model
from coalkit.errors import InputError, LimitError

TREES = ("AB|CD", "AC|BD", "AD|BC")
MAX_LENGTH = 1e6
MAX_TARGET = 1 - 1e-9

# Supports are differences of sums near 1, so smaller gaps are rounding error.
_SAME_SUPPORT = 1e-14
_CURVE_POINTS = 41
_SITES_WITHOUT_ANSWER = 1000


class CurvePoint(NamedTuple):
    value: float
    outcome: ParsimonyOutcome


@dataclass(frozen=True, eq=False)
class QuartetDesign:
    model: SiteModel
    leaves: tuple[float, ...]
    middle: float
    support: Support
    """The chance that a site supports AB|CD, AC|BD and AD|BC."""
    target: float | None
    sites: int | None
    """As given, or the fewest that reach `target`. None if parsimony is inconsistent or needs over 1e10."""
    outcome: ParsimonyOutcome | None
    """The chances at `sites`."""

    @property
    def favoured(self) -> list[str]:
        """The trees that parsimony tends to with ever more sites."""
        return _favoured(self.support)

    @property
    def consistent(self) -> bool:
        return self.favoured == [TREES[0]]

    @property
    def curve_sites(self) -> int:
        """The number of sites at which `curves` varies a length."""
        return self.sites or _SITES_WITHOUT_ANSWER

    def curves(self) -> dict[str, list[CurvePoint]]:
        """The outcome as one of `middle`, `sites` and `outgroup` (the branch of D) varies."""

        def at(leaves: Sequence[float], middle: float) -> ParsimonyOutcome:
            return outcome(self.model.support(leaves, middle), self.curve_sites)

        longest = max(*self.leaves, self.middle) or 1.0
        middles = np.linspace(0, 4 * (self.middle or longest / 20), _CURVE_POINTS).tolist()
        outgroups = np.linspace(0, 4 * longest, _CURVE_POINTS).tolist()
        counts = np.unique(np.rint(self.curve_sites * np.logspace(-2, 2, _CURVE_POINTS)).clip(1, MAX_SITES))
        return {
            "middle": [CurvePoint(middle, at(self.leaves, middle)) for middle in middles],
            "sites": [CurvePoint(int(count), outcome(self.support, int(count))) for count in counts],
            "outgroup": [CurvePoint(far, at([*self.leaves[:3], far], self.middle)) for far in outgroups],
        }

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": self.model.name,
            "unit": self.model.unit,
            "leaves": list(self.leaves),
            "middle": self.middle,
            "support": list(self.support),
            "target": self.target,
            "sites": self.sites,
            **(self.outcome._asdict() if self.outcome else dict.fromkeys(ParsimonyOutcome._fields)),
            "consistent": self.consistent,
            "favoured": self.favoured,
        }


def design_quartet(
    *,
    leaves: Sequence[float],
    middle: float,
    model: str | None = None,
    matrix: str | PathLike[str] | None = None,
    sites: int | None = None,
    target: float | None = None,
    gamma: float | None = None,
    rate_categories: int = 4,
) -> QuartetDesign:
    """The chance that parsimony recovers AB|CD from `sites` sites, or the sites to reach chance `target`.

    `leaves` are the lengths of the branches to A, B, C and D. They and `middle` are in PAM for the
    model "gonnet", in substitutions per site for "jc" and "binary", and in its own unit for a
    `matrix` file. `gamma` is the shape of gamma-distributed rates among sites.
    """
    check_question(sites, target)
    return solve_quartet(site_model(model, matrix, gamma, rate_categories), leaves, middle, sites, target)


def check_question(sites: int | None, target: float | None) -> None:
    if (sites is None) == (target is None):
        raise InputError("give either a number of sites or a target chance, such as 0.95")
    if target is not None and not 0 < target <= MAX_TARGET:
        raise InputError(f"the target must be a chance above 0 and below 1, such as 0.95, not {target}")
    if sites is not None and sites > MAX_SITES:
        raise LimitError(f"{sites:,} sites are past the limit of {MAX_SITES:,}")
    if sites is not None and (sites < 1 or sites % 1):
        raise InputError(f"the number of sites must be a whole number of at least 1, not {sites}")


def solve_quartet(
    model: SiteModel, leaves: Sequence[float], middle: float, sites: int | None, target: float | None
) -> QuartetDesign:
    if len(leaves) != 4:
        raise InputError(f"a quartet needs four leaf lengths, for A, B, C and D, not {len(leaves)}")
    for branch, length in zip([*"ABCD", "the middle branch"], [*leaves, middle], strict=True):
        if not 0 <= length <= MAX_LENGTH:
            raise InputError(
                f"the length of {branch} is {length:g}; it cannot be negative or above {MAX_LENGTH:,.0f}"
            )
    support = model.support(leaves, middle)
    if target is not None and _favoured(support) == [TREES[0]]:
        sites = sites_needed(support, target)
    chances = None if sites is None else outcome(support, sites)
    return QuartetDesign(model, tuple(leaves), middle, support, target, sites, chances)


def _favoured(support: Support) -> list[str]:
    return [tree for tree, share in zip(TREES, support, strict=True) if share > max(support) - _SAME_SUPPORT]
