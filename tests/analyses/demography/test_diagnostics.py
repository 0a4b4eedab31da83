import numpy as np
import pytest
from scipy import signal

from coalkit.analyses.demography.mcmc.diagnostics import shortfalls, summarise


@pytest.fixture
def draws():
    """An AR(1) process with standard deviation 1, whose ESS is a third of its length."""
    return signal.lfilter([0.75**0.5], [1, -0.5], np.random.default_rng(0).normal(size=(4, 6000)))


@pytest.mark.parametrize("unit", [1.0, 1e-18])
def test_summary_of_a_known_process(draws, unit):
    summary = summarise(draws * unit).times(1 / unit)
    assert summary.ess == pytest.approx(8000, rel=0.1)
    assert summary.mcse == pytest.approx(8000**-0.5, rel=0.1)
    assert summary.hpd == pytest.approx((-1.96, 1.96), abs=0.12)
    assert shortfalls({"theta": summary}, summary, 5000) == []
    assert "short of 10000" in shortfalls({"theta": summary}, summary, 10_000)[0]


def test_one_stuck_chain_is_never_converged(draws):
    good = summarise(draws)
    draws[2] = 0.0
    assert shortfalls({"theta": summarise(draws)}, good, 1) == ["theta is stuck"]


def test_chains_on_different_islands_are_not_converged(draws):
    good, apart = summarise(draws), summarise(draws + np.arange(4)[:, None])
    assert "R-hat of log_likelihood" in shortfalls({"theta": good}, apart, 1)[0]


def test_fixed_tree_chains_may_differ_but_not_drift(draws):
    levels = np.arange(4.0)
    apart = summarise(draws + levels[:, None], same_target=False)
    assert apart.rhat < 1.01
    assert apart.mcse == pytest.approx(levels.std(ddof=1) / 2, rel=0.05)
    assert summarise(draws + np.linspace(0, 2, 6000), same_target=False).rhat > 1.05


def test_heavy_tails_do_not_make_chains_on_fixed_trees_look_unsettled():
    draws = np.random.default_rng(0).lognormal(np.arange(6)[:, None], 4, (6, 2000))
    summary = summarise(draws, same_target=False)
    assert summary.rhat < 1.005
    assert summary.ess > 10_000
