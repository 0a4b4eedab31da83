"""Calibrated draws against the plain mean of many uncalibrated ones, and against exact scores."""

import numpy as np
import pytest

import coalkit
from coalkit.coalescent.exact.configuration_space import predict_cost
from coalkit.coalescent.exact.configurations import configuration_probabilities
from coalkit.coalescent.histories import evaluate
from coalkit.coalescent.sampling import engine as sampled
from coalkit.evidence.gene_trees.prepare.dataset import prepare_dataset
from coalkit.models.population_tree import from_named
from coalkit.runtime.parallel import Workers
from harness.simulated import loaded_haplotypes

NAMED = coalkit.parse_newick("((A:0.1,B:0.2):0.15,(C:0.1,D:0.3):0.1);")
TREE = from_named(NAMED, {name: number for number, name in enumerate("ABCD")})
CALIBRATED = sampled.Tuning(pilot_draws=8, rounds=0, tolerance=0, headroom=20, calibrated=True)


def loci_of(theta, polarised):
    simulated = coalkit.simulate_haplotypes(
        NAMED, haplotypes=2, num_loci=30, theta=theta, seed=1, locus_length=None, polarised=polarised
    )
    return prepare_dataset(loaded_haplotypes(simulated, NAMED), 1, None, None).loci


def draw(loci, num_draws, seed, tuning):
    return sampled.draw(
        loci, np.arange(len(loci)), TREE, np.full(len(loci), num_draws), seed, tuning, Workers()
    ).histories


@pytest.mark.parametrize(("theta", "polarised"), [(2, False), (8, False), (8, True), (300, False)])
def test_exact_means_match_the_draws(monkeypatch, theta, polarised):
    loci, seen = loci_of(theta, polarised), []
    monkeypatch.setattr(sampled, "calibrate", lambda _histories, expected, _count: seen.append(expected))
    histories = draw(loci, 4000, 1, CALIBRATED)
    coalescences = (histories.entering - histories.leaving).reshape(len(loci), 4000, -1)
    assert seen[0].sum(axis=1) == pytest.approx(7, abs=1e-4)
    assert (
        np.abs(seen[0] - coalescences.mean(axis=1)) < 5 * coalescences.std(axis=1) / np.sqrt(4000) + 2e-3
    ).all()


def test_calibration_brings_the_score_closer_to_the_exact_one():
    loci = loci_of(5, False)
    exact = configuration_probabilities(
        loci, np.arange(len(loci)), TREE, predict_cost(loci, TREE), Workers(), True
    )[1]

    def error(tuning):
        scores = [
            evaluate(draw(loci, 40, seed, tuning), loci.count, TREE.length, Workers())[0].score
            for seed in range(20)
        ]
        return np.mean((loci.count @ (np.array(scores) - exact)) ** 2)

    assert error(CALIBRATED) < 0.4 * error(CALIBRATED._replace(calibrated=False))
