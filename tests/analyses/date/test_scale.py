"""Rates, calibrations and the dates of ancient samples."""

from pathlib import Path

import pytest

from coalkit import InputError
from harness import flaws
from tests.analyses.date.known import (
    ANCIENT,
    SIZES,
    ages,
    as_calls,
    assert_right,
    date,
    date_files,
    generator,
    has_warning,
    simulated,
    write_spectrum,
)

YEARS = 25
AGE = ANCIENT * YEARS
SAMPLES = [f"As{number}" for number in range(1, 6)]


def dater(folder, age):
    """A spectrum is the quickest input."""
    snps, sites = simulated(age=age)
    spectrum = write_spectrum(snps, "ABC", folder / "joint.fs")
    return lambda **settings: date_files(spectrum, **{"sequence_length": sites} | settings)


@pytest.fixture(scope="module")
def modern(tmp_path_factory):
    return dater(tmp_path_factory.mktemp("modern"), 0)


@pytest.fixture(scope="module")
def ancient(tmp_path_factory):
    return dater(tmp_path_factory.mktemp("ancient"), ANCIENT)


def test_a_generation_time_gives_years_and_the_same_sizes(modern):
    in_years, in_generations = modern(generation_time=YEARS), modern()
    assert (in_years.time_unit, in_generations.time_unit) == ("years", "generations")
    assert ages(in_years) == pytest.approx([YEARS * each for each in ages(in_generations)])
    assert in_years.sizes[0].size == pytest.approx(in_generations.sizes[0].size)


@pytest.mark.parametrize("lacking", ["mutation_rate", "sequence_length"])
def test_without_a_scale_ages_are_relative(modern, lacking):
    result = modern(**{lacking: None})
    assert result.time_unit == "relative"
    assert has_warning(result, "For years, give")
    assert_right(result, unit=1 / 8000)


@pytest.mark.parametrize(
    "calibrate",
    [
        "A,C=8000",
        "A,B=3e3",
        "A,B=2000:4500",
        ["A,B=3000", "A,B,C=8000"],
        ["A,B=2500:3600", "B,C=8000"],
        {("A", "B"): 3000},
        {"A,C": (6400, 10_000)},
    ],
)
def test_a_calibration_gives_the_other_ages(modern, calibrate):
    result = modern(mutation_rate=None, calibrate=calibrate)
    assert result.time_unit == "calibration"
    assert_right(result)


def test_a_calibrated_split_has_the_range_as_its_interval(modern):
    point, wide = (modern(mutation_rate=None, calibrate=each) for each in ("A,B=3000", "A,B=2000:4500"))
    assert point.splits[1].interval == pytest.approx((3000, 3000))
    assert wide.splits[1].interval == pytest.approx((2000, 4500), rel=0.05)


def test_a_calibration_in_years_gives_sizes(modern):
    result = modern(mutation_rate=None, calibrate="A,C=2e5", generation_time=YEARS)
    assert result.time_unit == "years"
    assert result.sizes[-1].size == pytest.approx(SIZES["ABC"], rel=0.15)


@pytest.mark.parametrize(
    ("calibrate", "words"),
    [
        ("A=3", "two populations or more"),
        ("A,Z=3", "not among the populations"),
        ("A,B=3,000", "write a calibration as"),
        ("A,B=old", "write a calibration as"),
        ("A,B=1e300", "past the limits"),
        ("A,B=-1", "ages above 0"),
        ("A,B=nan", "ages above 0"),
        ("A,B=5:2", "the younger first"),
        ({"A,B": (5, 2)}, "the younger first"),
        ({"A,B": "old"}, "a calibration is an age"),
        ({"A,B": (1, 2, 3)}, "a calibration is an age"),
        (["A,B=9000", "A,C=8000"], "A,B cannot be older than that of A,C"),
        (["A,C=7000", "B,C=9000"], "B,C cannot be older than that of A,C"),
    ],
)
def test_bad_calibrations_are_refused(modern, calibrate, words):
    with pytest.raises(InputError, match=words):
        modern(mutation_rate=None, calibrate=calibrate)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"mutation_rate": 1.25}, "for each site and generation"),
        ({"generation_time": 0}, "must be above 0"),
        ({"sequence_length": 12_000}, "which no species has"),
        ({"sequence_length": 1e13}, "which no species has"),
        ({"calibrate": "A,B=3000"}, "give one of them"),
        ({"migration": "yes"}, "auto or none"),
        ({"admixture": 1}, "does not apply"),
        ({"dates": {"A": AGE}}, "nothing turns mutations into those"),
        ({"dates": {"Z": AGE}}, "no sample or population"),
        ({"dates": {"A": -1}}, "0 or more"),
        ({"dates": {"A": "old"}}, "a number of years"),
        ({"dates": {"A": AGE}, "mutation_rate": None, "calibrate": "A,B=3000"}, "no older than a sample"),
    ],
)
def test_bad_settings_are_refused(modern, settings, words):
    with pytest.raises(InputError, match=words):
        modern(**settings)


def test_an_ancient_population_has_its_own_age(ancient):
    result = ancient(dates={"A": AGE}, generation_time=YEARS)
    assert [deme.epochs[-1].end for deme in result.demes[:3]] == [AGE, 0, 0]
    assert_right(result, unit=YEARS)


def test_ancient_samples_go_with_a_calibration(ancient):
    assert_right(ancient(dates={"A": AGE}, mutation_rate=None, calibrate="A,C=2e5"), unit=YEARS)


@pytest.mark.parametrize(
    "table", [f"A {AGE}", f"id,date BP\nA,{AGE}", f"name\tyear\nA\t{2000 - AGE}\nB\t2000\nC\t2000"]
)
def test_a_table_gives_the_ages(ancient, tmp_path, table):
    (tmp_path / "dates.txt").write_text(table + "\n")
    result = ancient(dates=tmp_path / "dates.txt", generation_time=YEARS)
    assert [deme.epochs[-1].end for deme in result.demes[:3]] == [AGE, 0, 0]


def test_calendar_years_must_say_when_the_present_is(ancient, tmp_path):
    (tmp_path / "dates.txt").write_text("name year\nA -35500\n")
    with pytest.raises(InputError, match="every sample needs one"):
        ancient(dates=tmp_path / "dates.txt", generation_time=YEARS)


def test_samples_of_different_ages_take_their_mean_with_a_warning():
    dates = {"A": AGE, SAMPLES[0]: AGE - 1000, SAMPLES[1]: AGE + 6000}
    result = date(*simulated(age=ANCIENT), dates=dates, generation_time=YEARS)
    assert result.demes[0].epochs[-1].end == AGE + 1000
    assert has_warning(result, "differ in age, by up to 7,000 years")


def test_damaged_pseudo_haploid_samples_are_dated_by_their_transversions(tmp_path):
    """A third of the SNPs are left, so there are more to begin with."""
    snps, sites = simulated(num_snps=36_000, age=ANCIENT)
    damaged = flaws.damage(as_calls(snps), [0], 0.5, generator())
    (tmp_path / "dates.txt").write_text(
        "sample age\n" + "".join(f"{name} {AGE}\n" for name in damaged.samples[:5])
    )
    result = date(damaged, sites, dates=tmp_path / "dates.txt", generation_time=YEARS)
    assert result.set_aside == ("transitions",)
    assert result.sizes[-1].size == pytest.approx(SIZES["ABC"], rel=0.1)
    assert result.splits[0].age == pytest.approx(8000 * YEARS, rel=0.1)
    assert result.splits[1].age == pytest.approx(3000 * YEARS, rel=0.3)


def test_doubt_about_migration_does_not_widen_a_calibrated_age():
    examples = Path(__file__).parents[3] / "examples"
    settings = {"tree": None, "outgroup": "Island", "mutation_rate": None, "migration": "auto"}
    result = date_files(
        examples / "radseq.vcf.gz", examples / "radseq.panel", calibrate="Island,North=350:450", **settings
    )
    assert result.open_migration
    assert result.splits[0].interval == pytest.approx((350, 450), rel=0.03)
    assert {each.support for each in result.splits} == {None, 1}
