"""Matrices of information that noise or ridges have left nearly singular."""

import numpy as np

from coalkit.arrays import Floats

RIDGE = 1e-7
"""Added to a diagonal, in proportion, where the data identify only a sum of parameters, as at a root."""


def pseudoinverse(information: Floats) -> Floats:
    scale = np.sqrt(information.diagonal()) + 1e-150
    scales = np.outer(scale, scale)
    return np.linalg.pinv(information / scales, rcond=1e-9, hermitian=True) / scales
