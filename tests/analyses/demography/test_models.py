"""Dates, the skygrid and several loci, from the public function."""

import math

import numpy as np
import pytest

from coalkit import InputError, LimitError, estimate_demography
from coalkit.analyses.demography.mcmc import segments
from coalkit.analyses.demography.mcmc.grid import widening_knots
from harness.alignments import Simulation, simulate

RATE = 1e-3


def estimate(alignment, **options):
    return estimate_demography(
        alignment, **{"seed": 1, "ess": 200, "threads": 1, "time_limit": 120} | options
    )


def holds(result, name, truth):
    return 0.002 < np.mean(result.draws(name) < truth) < 0.998


def tip_ages(tree):
    depth = np.zeros(len(tree.parent))
    for node in reversed(range(len(depth) - 1)):
        depth[node] = depth[tree.parent[node]] + tree.length[node]
    return {name: depth.max() - depth[node] for node, name in enumerate(tree.label) if name}


@pytest.fixture(scope="module")
def dated():
    rng = np.random.default_rng(1)
    ages = np.append(0, rng.uniform(0, 30, 29))
    simulation = simulate(rng, 30, 1500, 40, 0.05, ages=ages, rate=RATE)
    return simulation, dict(zip(simulation.alignment.names, 2020 - ages, strict=True))


@pytest.fixture(scope="module")
def three_loci():
    rng, sizes_and_rates = np.random.default_rng(2), ((0.02, 0.5), (0.015, 0.5), (0.005, 2.0))
    return [simulate(rng, 20, 1500, size, rate=rate).alignment for size, rate in sizes_and_rates]


def test_dates_give_the_rate_and_a_history_in_years(dated):
    simulation, dates = dated
    result = estimate(simulation.alignment, dates=dates, model="exponential", generation_time=2)
    assert (result.converged, result.temporal_signal, result.warnings) == (True, True, [])
    root = simulation.truth["root_height"]
    truths = {"clock_rate": RATE, "size": 40, "growth_rate": 0.05, "root_age": root, "root_date": 2020 - root}
    for name, truth in (truths | {"theta": 40 * RATE, "growth": 0.05 / RATE, "gene_copies": 20}).items():
        assert holds(result, name, truth), name
    place, tree = next(result.trees())
    assert tip_ages(tree) == pytest.approx({name: 2020 - date for name, date in dates.items()}, abs=1e-9)
    assert np.nansum(tree.length) * result.draws("clock_rate").ravel()[place] == pytest.approx(
        result.draws("tree_length").ravel()[place]
    )


def test_the_rate_can_be_fixed_or_given_a_prior(dated):
    alignment, dates = dated[0].alignment, dated[1]
    fixed = estimate(alignment, dates=dates, clock_rate=RATE)
    assert (fixed.converged, fixed.parameters["clock_rate"].hpd) == (True, (RATE, RATE))
    pulled = estimate(alignment, dates=dates, clock_rate_prior=f"lognormal:{math.log(1.2 * RATE)},0.005")
    assert pulled.parameters["clock_rate"].mean == pytest.approx(1.2 * RATE, rel=0.005)


def test_the_unit_of_time_only_rescales_the_result(dated):
    alignment, dates = dated[0].alignment, dated[1]
    years = estimate(alignment, dates=dates).parameters["size"]
    ages = {name: 1000 * (2020 - date) for name, date in dates.items()}
    found = estimate(alignment, dates=ages, date_format="age").parameters["size"]
    assert found.mean / 1000 == pytest.approx(years.mean, abs=6 * years.mcse)


def test_a_partial_date_is_sampled_within_its_range(dated, tmp_path):
    alignment, dates = dated[0].alignment, dated[1]
    year = int(dates["s5"])
    texts = dates | {"s5": f"{year}-XX-XX", "s0": "2020.0"}
    (tmp_path / "dates").write_text("".join(f"{name}\t{date}\n" for name, date in texts.items()))
    result = estimate(alignment, dates=tmp_path / "dates")
    drawn = [2020 - tip_ages(tree)["s5"] - year for _, tree in result.trees()]
    assert result.dates.partial == 1
    assert 0 < min(drawn) < 0.2 < 0.8 < max(drawn) < 1


@pytest.mark.parametrize("model", ["constant", "skygrid"])
def test_the_bootstrap_method_takes_dates_and_a_skygrid(dated, model):
    result = estimate(dated[0].alignment, dates=dated[1], model=model, method="bootstrap", chains=6)
    assert result.converged
    assert holds(result, "clock_rate", RATE)


def test_a_skygrid_follows_a_step_in_size():
    rng = np.random.default_rng(3)
    loci = [simulate(rng, 30, 1000, 0.1, changes=[(0.01, 0.005)]).alignment for _ in range(4)]
    result = estimate(loci, model="skygrid", locus_rates=["equal"], mutation_rate=1e-6, ess=100)
    assert (result.converged, len(result.size_history), result.scale.age_unit) == (True, 32, "generations")
    for age, size in ((3000, 100_000), (14_000, 5000)):
        cell = next(cell for cell in result.size_history if age < (cell.to_age or math.inf))
        assert size / 2.5 < cell.median < size * 2.5
        assert np.median(result.sizes_at([age])) == pytest.approx(cell.median, rel=1e-3)


def test_sizes_stay_finite_far_past_the_root(dated):
    result = estimate(
        dated[0].alignment, dates=dated[1], model="exponential", growth_rate_prior="uniform:-1,0"
    )
    assert np.isfinite(np.log(result.sizes_at([0, 1e12]))).all()


def test_the_grid_is_as_given_or_else_the_same_for_every_seed(dated):
    def starts(**options):
        result = estimate(dated[0].alignment, dates=dated[1], model="skygrid", time_limit=1e-9, **options)
        return [cell.from_age for cell in result.size_history]

    assert starts(grid_cells=5, grid_cutoff=40) == [0, 10, 20, 30, 40]
    assert starts(grid_points=[1, 25]) == [0, 1, 25]
    assert starts(seed=2) == starts()


def test_default_cells_widen_only_if_most_coalescences_are_recent():
    assert widening_knots(5, 60, 100).tolist() == [0, 25, 50, 75, 100]
    knots = widening_knots(33, 5, 100)
    assert (np.diff(knots, 2) > 0).all()
    assert (knots[0], knots[-1]) == (0, 100)
    assert 8 <= np.sum(knots < 5) <= 17


def test_loci_have_their_own_rates_and_inheritance(three_loci):
    result = estimate(three_loci, inheritance=["autosomal", "x", "mt"])
    assert (result.converged, result.warnings) == (True, [])
    for name, truth in {"theta": 0.02, "locus_rate.1": 0.5, "locus_rate.2": 0.5, "locus_rate.3": 2}.items():
        assert holds(result, name, truth), name
    assert sum(result.draws(f"locus_rate.{name}") for name in "123") == pytest.approx(3, rel=1e-12)


def test_the_reference_locus_keeps_a_rate_of_exactly_one(three_loci):
    result = estimate(three_loci, inheritance=[1, 0.75, 0.25], reference_locus="3", ess=1000)
    assert (result.draws("locus_rate.3") == 1).all()
    assert holds(result, "theta", 0.04)


def test_threads_that_share_out_loci_change_nothing(three_loci, monkeypatch):
    monkeypatch.setattr(segments, "_LEAST_SECONDS_PER_PART", 1e-9)
    alone, shared = (estimate(three_loci, chains=2, ess=20, threads=threads) for threads in (1, 4))
    assert shared.to_dict() == alone.to_dict()


def test_partitions_and_codon_positions(tmp_path):
    rng, rates = np.random.default_rng(4), np.tile([0.6, 0.3, 2.1], 300)
    genes = [simulate(rng, 15, 900, 0.03, rate=rates).alignment for _ in range(2)]
    joined = type(genes[0])(genes[0].names, np.hstack([gene.letters for gene in genes]))
    (tmp_path / "all.fa").write_text(Simulation(joined, {}).fasta())
    (tmp_path / "parts").write_text("DNA, one = 1-900\nDNA, two = 901-1800\n")
    result = estimate(tmp_path / "all.fa", partitions=tmp_path / "parts", codon_positions=True)
    assert [(locus.name, locus.sites) for locus in result.loci] == [("one", 900), ("two", 900)]
    for position, rate in enumerate(rates[:3], 1):
        assert holds(result, f"relative_rate.two_pos{position}", rate)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"inheritance": ["x", "y"]}, InputError, "2 values for 3 loci"),
        ({"locus_rates": [1, 0, 1]}, InputError, "positive numbers"),
        ({"reference_locus": "4"}, InputError, "names no locus"),
        ({"grid_cells": 5}, InputError, "need --model skygrid"),
        ({"model": "skygrid", "grid_points": [2, 1]}, InputError, "ages that rise"),
        ({"model": "skygrid", "grid_cells": 501}, LimitError, "500 cells"),
        ({"clock_rate": 1e-3, "mutation_rate": 1e-3}, InputError, "only one of"),
        ({"dates": {"s0": 2000}}, InputError, "no date for 's1'"),
        ({"dates": {f"s{n}": n * 1e30 for n in range(20)}}, LimitError, "use another unit"),
        ({"size_prior": "uniform:1,2"}, InputError, "needs dates or a clock rate"),
        ({"skip_checks": ["clocks"]}, InputError, "no check called 'clocks'"),
        ({"exclude": ["s99"]}, InputError, "names no sequence"),
        ({"constant_sites": 10}, InputError, "for one locus"),
    ],
)
def test_impossible_requests(three_loci, options, error, message):
    with pytest.raises(error, match=message):
        estimate(three_loci, **options)


def test_rsv_agrees_with_the_published_run(shared_data):
    result = estimate(shared_data / "alignments" / "rsv2.nex", date_pattern=r"s(\d+)$", codon_positions=True)
    assert result.warnings == []
    for name, published in {"root_age": 55.8, "size": 36.5, "clock_rate": 0.00221}.items():
        assert result.parameters[name].mean == pytest.approx(published, rel=0.03)


def test_the_three_mammal_loci_show_their_growth(shared_data):
    paths = [shared_data / "alignments" / f"mammal.{name}.nex" for name in ("mt", "X", "nuclear")]
    result = estimate(paths, model="exponential")
    assert [locus.inheritance for locus in result.loci] == [0.25, 0.75, 1]
    assert np.mean(result.draws("growth") > 0) > 0.95
