"""Support for clades and intervals for lengths, by resampling blocks of loci.

Nothing is refitted. Each resample reweighs the loci's log-likelihoods under the trees that the search
compared (RELL; Kishino, Miyata and Hasegawa 1990), and their scores at the fitted lengths.
"""

import math
from statistics import NormalDist

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.inference.fitting import Fit
from coalkit.inference.optimiser import positive_definite
from coalkit.inference.problem import Problem
from coalkit.inference.rivals import TIE
from coalkit.inference.sample import Sample
from coalkit.inference.settling import Outcome

WEIGHTS_AT_ONCE = 5_000_000
SKEW_ERRORS = 4.0


def resampled_totals(by_block: Floats, replicates: int, seed: int) -> Floats:
    """The column sums of `by_block` in each resample of its rows."""
    generator, blocks = np.random.default_rng([seed, 2]), len(by_block)
    totals = []
    for done in range(0, replicates, at_once := max(WEIGHTS_AT_ONCE // blocks, 1)):
        picks = generator.integers(blocks, size=(min(at_once, replicates - done), blocks))
        totals.append(np.array([np.bincount(row, minlength=blocks) for row in picks]) @ by_block)
    return np.concatenate(totals)


def support(sample: Sample, outcome: Outcome, rooted: bool, replicates: int, seed: int) -> Floats:
    """By branch, with the root's last: the share of resamples in which no rival that lacks it does better."""
    tree, rivals = outcome.best.tree, outcome.rivals
    clades = tree.clades()
    if not rivals:
        return np.ones(len(clades))
    totals = resampled_totals(
        sample.per_block(np.array([rival.vote for rival in rivals]).T), replicates, seed
    )
    kept = [set(rival.tree.clades()) for rival in rivals]
    if not rooted:
        kept = [each | {clades[-1] ^ clade for clade in each} for each in kept]
    lacks = np.array([[clade not in each for each in kept] for clade in clades])
    lacks[-1] = lacks[tree.left[-1]] | lacks[tree.right[-1]]
    beats, ties = (totals > TIE) @ lacks.T, (np.abs(totals) <= TIE).astype(int) @ lacks.T
    return (~beats / (1 + ties)).mean(axis=0)


def length_covariance(problem: Problem, sample: Sample, fit: Fit, ignored: Integers) -> tuple[Floats, Floats]:
    """Of the fitted lengths: by the model, and by how much the blocks' scores really vary (the sandwich)."""
    coordinates = problem.coordinates(fit.tree)
    jacobian = coordinates.jacobian(coordinates.start)
    jacobian[ignored] = 0
    used = np.abs(jacobian).max(axis=0) > 0
    jacobian = jacobian[:, used]
    scores = sample.per_block(fit.likelihood.score) @ jacobian
    scores -= scores.mean(axis=0)
    assert fit.likelihood.information is not None
    observed = jacobian.T @ fit.likelihood.information @ jacobian
    # The curvature at a bound is noisy and need not be positive, but the scores' spread always is.
    at_bound = (coordinates.start - coordinates.low)[used] < 0.05
    expected = (problem.loci.count[:, None] * (each := fit.likelihood.score @ jacobian)).T @ each
    observed = np.where(at_bound[:, None] | at_bound, expected, observed)
    inverse = np.linalg.inv(positive_definite(observed, flattest=1e-3))
    spread = scores.T @ scores * len(scores) / max(len(scores) - 1, 1)
    full = coordinates.jacobian(coordinates.start)[:, used]
    return full @ inverse @ full.T, full @ inverse @ spread @ inverse @ full.T


def student_quantile(probability: float, degrees: int) -> float:
    """By Fisher's expansion, because importing SciPy's takes longer than a small search."""
    normal, degrees = NormalDist().inv_cdf(probability), max(degrees, 1)
    second = (5 * normal**5 + 16 * normal**3 + 3 * normal) / 96
    return normal + (normal**3 + normal) / (4 * degrees) + second / degrees**2


def intervals(length: Floats, error: Floats, num_blocks: int) -> Floats:
    """95% intervals that lean upward, as a length's likelihood does, and stop at zero."""
    quantile = student_quantile(0.975, num_blocks - 1)
    offset = SKEW_ERRORS * error + math.ulp(0)
    reach = np.exp(quantile * error / (length + offset))
    return np.maximum(
        np.column_stack(((length + offset) / reach, (length + offset) * reach)) - offset[:, None], 0
    )
