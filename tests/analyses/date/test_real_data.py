"""The public data sets and the shared cases, as they are."""

import pytest

import coalkit


def date(*files, **settings):
    return coalkit.date(*files, seed=1, threads=1, **settings)


def test_the_human_spectrum_has_migration_and_the_published_ages(shared_data):
    scale = {"mutation_rate": 2.35e-8, "generation_time": 25, "sequence_length": 4.04e6}
    result = date(shared_data / "spectra" / "YRI_CEU_CHB.fs", **scale)
    african, eurasian = result.splits
    assert max(each.support for each in result.migration) > 0.95
    assert african.interval[0] < 140_000 < african.interval[1]
    assert eurasian.populations == ("CEU", "CHB")
    assert 15_000 < eurasian.age < 45_000


def test_the_sparrows_get_relative_ages_without_their_singletons(shared_data):
    folder = shared_data / "snps" / "sparrows"
    result = date(folder / "chr8.vcf.gz", populations=folder / "samples.tsv")
    assert (result.time_unit, result.least_minor_copies) == ("relative", 2)
    assert result.splits[0].age == pytest.approx(1)
    assert [each.size > 0 for each in result.sizes] == [True] * 3


def test_hapmap3_is_refused(shared_data):
    folder = shared_data / "snps" / "hapmap3"
    with pytest.raises(coalkit.InputError, match=r"no sound dates.*on an array"):
        date(folder / "hapmap3.bed", populations=folder / "samples.tsv")


def test_migration_between_sisters_is_found(shared_cases):
    folder = shared_cases / "sister-migration"
    result = date(folder / "in.vcf.gz", populations=folder / "in.panel", outgroup="O")
    assert {each.source + each.destination for each in result.migration} == {("A", "B"), ("B", "A")}


def test_the_thinned_white_eyes_need_a_calibration_and_keep_its_range(shared_data):
    calls = shared_data / "snps" / "white_eyes" / "calls.vcf.gz"
    panel = coalkit.find_populations(calls).panel
    settings = {
        "populations": panel,
        "outgroup": "group_8,group_9,group_10",
        "admixture": 0,
        "migration": "none",
    }
    assert date(calls, mutation_rate=4.6e-9, sequence_length=150_000, **settings).time_unit == "relative"
    calibrated = date(calls, calibrate="group_1,group_9=1.5:2.2", **settings)
    assert calibrated.splits[0].interval == pytest.approx((1.5, 2.2), rel=0.03)
