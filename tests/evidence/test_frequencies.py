import numpy as np
import pytest

from coalkit.data.genotypes.counting import WINDOW_BASES, count_alleles, count_repeats
from coalkit.data.genotypes.frequencies import Frequencies
from coalkit.data.genotypes.snp_data import Snps
from coalkit.data.genotypes.spectrum import Ascertainment
from coalkit.evidence.frequencies.drift.blocks import centre
from coalkit.evidence.frequencies.gaps import Regression
from coalkit.evidence.frequencies.moments import Weighting
from coalkit.formats.genotypes.calls import Calls
from harness.genotypes import linked_snps, random_history
from harness.simulated import clade_lengths, sure_clades, wrong_splits

POWER = "power of the weights on rare alleles, in percent"


@pytest.fixture(scope="module")
def history():
    return random_history(6, 0.2, 3)


@pytest.fixture(scope="module")
def snps(history):
    return linked_snps(history, 10, 500, 10, 3)


@pytest.mark.parametrize("seed", range(5))
def test_repeats_match_a_comparison_of_every_pair(seed):
    generator = np.random.default_rng(seed)
    patterns = generator.integers(3, size=(6, 8), dtype=np.uint8)
    alt = np.vstack((patterns, 2 - patterns))[generator.integers(12, size=60)]
    position = np.sort(generator.integers(4 * WINDOW_BASES, size=60))
    calls = Calls(np.full(60, "1", dtype=object), position, alt, np.full_like(alt, 2))
    alike = (alt[:, None] == alt).all(axis=2) | (alt[:, None] == 2 - alt).all(axis=2)
    counts = count_alleles(calls, np.array([0, 3, 8]))
    assert (
        count_repeats(calls).tolist()
        == (alike & (abs(position[:, None] - position) <= WINDOW_BASES)).sum(axis=1).tolist()
    )
    assert counts.alt[:, 1].tolist() == alt[:, 3:].sum(axis=1).tolist()


def test_gaps_leave_the_moments_as_they_were():
    generator = np.random.default_rng(1)
    frequency = generator.normal(size=(20_000, 5)) @ generator.normal(size=(5, 5))
    called, weight = generator.random(frequency.shape) > [0, 0, 0.2, 0.4, 0.6], np.ones(len(frequency))
    second = Regression(frequency, called, weight).moments(frequency, called, weight)[1][0]
    whole = centre(frequency.T @ frequency)
    assert centre(second) == pytest.approx(whole, abs=0.02 * whole.max())


@pytest.mark.parametrize("missing", [0, 0.3])
def test_the_tree_comes_in_coalescent_units(history, snps, missing):
    result, true = snps.with_missing(missing, 1).infer(outgroup=None), clade_lengths(history.tree)
    assert (result.evidence, result.graph, result.lengths_are_relative) == ("frequencies", None, False)
    assert wrong_splits(result.tree, history.tree) == 0
    assert result.root == "estimated"
    assert clade_lengths(result.tree).keys() == true.keys()
    assert sum(each.length for each in result.branches) == pytest.approx(sum(true.values()), rel=0.08)


@pytest.mark.parametrize("chosen", ["common", "on_array"])
def test_chosen_snps_give_true_clades_but_no_root_or_intervals(history, snps, chosen):
    result = getattr(snps, chosen)().infer(phased=True)
    assert (result.evidence, result.root, result.lengths_are_relative) == (
        "frequencies",
        "unidentified",
        True,
    )
    assert all(sure := sure_clades(result, history.tree)) and sure
    assert {each.interval for each in result.branches} == {(None, None)}


def test_weights_flatten_as_the_data_grow(snps):
    alt, copies = snps.counts()
    weighting, powers = Weighting(Snps(Frequencies.of_counts(alt, copies), np.ones(len(alt)), {})), []
    for num_snps, ascertainment in ((10**4, None), (10**6, None), (10**6, Ascertainment.FILTERED)):
        weighting.choose_power(num_snps, ascertainment)
        powers.append(weighting.power)
    assert 2 == powers[0] > powers[1] > powers[2] > 0


def test_steep_weights_make_no_clades_in_one_population():
    whole = linked_snps(random_history(8, 1e-9, 1), 10, 400, 10, 1)
    result = whole.infer(admixture=0)
    assert result.summary[POWER] == 200
    assert result.log_likelihood > -12
    assert max(each.support or 0 for each in result.branches) < 0.95
