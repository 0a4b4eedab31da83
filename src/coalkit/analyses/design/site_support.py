"""Substitution models, and the chance that one site supports each tree of a quartet."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
from scipy.linalg import expm
from scipy.special import gammainc, gammaincinv

from coalkit.analyses.design.parsimony_outcome import Support
from coalkit.arrays import Floats
from coalkit.errors import InputError
from coalkit.formats.tables.rate_matrix import RateMatrix, read_rate_matrix

MAX_RATE_CATEGORIES = 256
GAMMA_SHAPES = (0.01, 1e6)

_EQUAL_RATE_STATES = {"jc": 4, "binary": 2}
_SUBSTITUTIONS = "substitutions per site"


@dataclass(frozen=True, eq=False)
class SiteModel:
    name: str
    unit: str
    """The unit of branch lengths."""
    matrix: RateMatrix
    category_rates: Floats
    """The relative rates of equally likely classes of sites."""

    def support(self, leaves: Sequence[float], middle: float) -> Support:
        """The chances of the patterns xxyy, xyxy and xyyx on the tree AB|CD."""
        total = np.zeros(3)
        for rate in self.category_rates:
            a, b, c, d, across = (expm(rate * length * self.matrix.rates) for length in (*leaves, middle))
            ends = self.matrix.frequencies[:, None] * across
            constant = np.sum(ends * ((a * b) @ (c * d).T))
            total += [
                (a * b).sum(axis=1) @ ends @ (c * d).sum(axis=1) - constant,
                np.sum(ends * (a @ c.T) * (b @ d.T)) - constant,
                np.sum(ends * (a @ d.T) * (b @ c.T)) - constant,
            ]
        first, second, third = np.maximum(total / len(self.category_rates), 0).tolist()
        return first, second, third


def site_model(
    model: str | None, matrix: str | PathLike[str] | None, gamma: float | None, rate_categories: int
) -> SiteModel:
    rates = _category_rates(gamma, rate_categories)
    if (model is None) == (matrix is None):
        raise InputError("give either a model (gonnet, jc or binary) or a file with a rate matrix")
    if matrix is not None:
        own = read_rate_matrix(matrix)
        speed = -float(own.frequencies @ np.diag(own.rates))
        unit = _SUBSTITUTIONS if abs(speed - 1) < 1e-3 else f"units of {speed:.4g} {_SUBSTITUTIONS}"
        return SiteModel(Path(matrix).name, unit, own, rates)
    name = str(model).lower()
    if name == "gonnet":
        return SiteModel(name, "PAM", read_rate_matrix(Path(__file__).with_name("gonnet1992.tsv")), rates)
    if name not in _EQUAL_RATE_STATES:
        raise InputError(f"there is no model {model!r}; choose gonnet, jc or binary, or give a rate matrix")
    states = _EQUAL_RATE_STATES[name]
    equal = RateMatrix((1 - states * np.eye(states)) / (states - 1), np.full(states, 1 / states))
    return SiteModel(name, _SUBSTITUTIONS, equal, rates)


def _category_rates(shape: float | None, categories: int) -> Floats:
    """The mean of each equally likely slice of a gamma distribution with mean 1."""
    if shape is None:
        return np.ones(1)
    if not GAMMA_SHAPES[0] <= shape <= GAMMA_SHAPES[1]:
        raise InputError(
            f"the gamma shape must be from {GAMMA_SHAPES[0]} to {GAMMA_SHAPES[1]:g}, not {shape}"
        )
    if not 1 <= categories <= MAX_RATE_CATEGORIES:
        raise InputError(f"use 1 to {MAX_RATE_CATEGORIES} rate categories, not {categories}")
    edges = gammaincinv(shape, np.linspace(0, 1, categories + 1))
    return categories * np.diff(gammainc(shape + 1, edges))
