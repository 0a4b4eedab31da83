import numba
import numpy as np
import pytest
from scipy import stats

from coalkit.analyses.demography.model.prior_choice import default_growth_prior
from coalkit.analyses.demography.model.priors import log_density, parse_prior
from coalkit.errors import InputError


@numba.njit
def _ratio(density, new, old):
    return log_density(density, new) - log_density(density, old)


@pytest.mark.parametrize(
    ("text", "law"),
    [
        ("uniform:0,2", stats.uniform(0, 2)),
        (" Log-Uniform: 1e-2, 2", stats.loguniform(0.01, 2)),
        ("lognormal:1,1.25", stats.lognorm(1.25, scale=np.e)),
        ("exponential:0.5", stats.expon(scale=0.5)),
        ("gamma:2.5,0.4", stats.gamma(2.5, scale=0.4)),
    ],
)
def test_densities_match_scipy(text, law):
    prior = parse_prior("theta", text)
    assert parse_prior("theta", prior.text) == prior
    for new in (0.001, 0.3, 1.9, 5.0):
        assert _ratio(prior.density, new, 0.7) == pytest.approx(law.logpdf(new) - law.logpdf(0.7))


@pytest.mark.parametrize(
    ("parameter", "text", "message"),
    [
        ("theta", "beta:1,2", "write one of uniform:LOW,HIGH"),
        ("theta", "uniform:0,5,1,5", "cannot be read"),
        ("theta", "uniform:0,inf", "cannot be read"),
        ("theta", "uniform:2,1", "LOW < HIGH"),
        ("theta", "uniform:-1,1", "must lie between"),
        ("growth", "loguniform:0,1", "0 < LOW"),
        ("kappa", "lognormal:1,0", "positive SD_OF_LOG"),
        ("shape", "uniform:0,1000", "between 0.02 and 200"),
    ],
)
def test_bad_priors_are_explained(parameter, text, message):
    with pytest.raises(InputError, match=message):
        parse_prior(parameter, text)


def test_only_a_bound_that_cuts_the_posterior_off_is_pressed():
    draws = np.random.default_rng(0).normal(10, 1, 5000)
    assert parse_prior("growth", "uniform:6.5,20").pressed_bounds(draws[draws > 6.5]) == []
    assert parse_prior("growth", "uniform:9,20").pressed_bounds(draws[draws > 9]) == [9]
    assert parse_prior("theta", "loguniform:1e-5,11").pressed_bounds(draws[draws < 11]) == [11]


def test_the_default_growth_prior_follows_the_time_scale_of_the_data():
    assert default_growth_prior(0.02) == "uniform:-5000.0,5000.0"
    assert default_growth_prior(0.0005) == "uniform:-200000.0,200000.0"
