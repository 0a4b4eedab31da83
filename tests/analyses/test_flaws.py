"""Simulated flaws of calls make no false claim in `infer` or `fstats`, and hide no true one."""

import csv
import functools
import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

import coalkit
from coalkit.analyses.infer.notes import stability_sentences
from coalkit.cli.main import main
from coalkit.counts import Count
from coalkit.models.branch import SURE_SUPPORT
from harness import flaws
from harness.flaws import Calls
from harness.genotypes import History, Pulse, linked_snps, random_history, unlinked_snps
from harness.simulated import splits, sure_clades

AGES = coalkit.Tree(
    np.array([6, 6, 7, 7, 9, 10, 8, 8, 9, 10, -1]),
    np.array([0.1, 0.1, 0.1, 0.1, 0.3, 0.4, 0.1, 0.1, 0.1, 0.1, np.nan]),
    (*"ABCDEO", *[""] * 5),
)
A_AND_C = [0, 2]
TESTS = [("A", "C"), ("A", "B", "C", "D")]


def simulated(*pulses):
    return Calls.of(linked_snps(History(AGES, np.ones(11), pulses), 10, 1200, 2, 1), generator())


def generator():
    return np.random.default_rng(1)


@pytest.fixture(scope="module")
def sound():
    return simulated()


@pytest.fixture(scope="module")
def admixed():
    """B has 30% from D."""
    return simulated(Pulse(0.02, 1, 3, 0.3))


@pytest.fixture(scope="module")
def true_fst(sound):
    return sound.run(coalkit.fstats, tests=TESTS).fst[0].value


@pytest.mark.parametrize(
    ("flaw", "set_aside"),
    [
        (flaws.low_depth, ""),
        (flaws.zero_depth_as_ref, ""),
        (flaws.damage, "transitions"),
        (flaws.paralogues, "collapsed paralogues"),
        (flaws.hybrid_sample, "the sample A_0"),
        (flaws.inversion, "the region chr"),
    ],
)
def test_a_flaw_makes_no_gene_flow(sound, true_fst, flaw, set_aside):
    flawed = flaw(sound, A_AND_C, 0.7, generator())
    result = flawed.run(coalkit.infer, outgroup="O", seed=1)
    assert (splits(result.tree), result.admixture) == (splits(AGES), ())
    statistics = flawed.run(coalkit.fstats, tests=TESTS)
    assert statistics.fst[0].value == pytest.approx(true_fst, rel=0.1)
    assert abs(statistics.d[0].z) < 3
    for each in (result, statistics):
        assert [name[: len(set_aside)] for name in each.set_aside] == [set_aside] * bool(set_aside)


def test_a_true_pulse_is_found_beside_a_flaw_and_said_to_hold(admixed):
    result = flaws.low_depth(admixed, A_AND_C, 0.7, generator()).run(coalkit.infer, outgroup="O", seed=1)
    (edge,) = result.admixture
    assert (edge.populations, edge.minor_source) == (("B",), ("D",))
    assert edge.interval[0] < 0.3 < edge.interval[1]
    assert stability_sentences(result)[0].startswith("The edge into B holds in transversions (")


@pytest.mark.parametrize("write", [functools.partial(Calls.write, field="PL"), Calls.write_beagle])
def test_likelihoods_at_low_depth_give_the_true_fst(sound, true_fst, write):
    result = flaws.with_reads(sound, range(6), 2, generator()).run(coalkit.fstats, write, tests=TESTS)
    assert result.fst[0].value == pytest.approx(true_fst, rel=0.07)
    assert result.summary[Count.SAMPLES_BY_READS] == 30


@pytest.mark.parametrize("write", [Calls.write, Calls.write_sync])
def test_pools_give_the_true_fst_and_are_refused_without_their_sizes(sound, true_fst, write):
    pools, sizes = flaws.pooled(sound, 40, generator())
    result = pools.run(coalkit.fstats, write, sizes, tests=TESTS)
    assert result.fst[0].value == pytest.approx(true_fst, rel=0.05)
    with pytest.raises(coalkit.InputError, match="--pool-sizes"):
        pools.run(coalkit.fstats, write)


def test_the_counts_of_pools_are_taken_as_reads(sound, true_fst, tmp_path):
    pools, sizes = flaws.pooled(sound, 40, generator())
    rows = (" ".join(f"{first},{second}" for first, second in row) for row in pools.reads.tolist())
    (tmp_path / "counts").write_text("\n".join([" ".join(pools.populations), *rows]))
    options = coalkit.InputOptions(pool_sizes=dict(zip(pools.populations, sizes.values(), strict=True)))
    result = coalkit.fstats(tmp_path / "counts", options=options, tests=TESTS)
    assert result.fst[0].value == pytest.approx(true_fst, rel=0.05)


@pytest.mark.parametrize("kind", ["AD", "Beagle", "pools"])
def test_saved_genotypes_keep_the_reads_and_the_bases(admixed, tmp_path, kind):
    calls, sizes = flaws.with_reads(admixed, range(6), 2, generator()), None
    if kind == "pools":
        calls, sizes = flaws.pooled(admixed, 20, generator())
    path, panel = calls.write_beagle(tmp_path) if kind == "Beagle" else calls.write(tmp_path)
    options = coalkit.InputOptions(populations=panel, pool_sizes=sizes)
    direct = coalkit.fstats(path, options=options, tests=TESTS)
    coalkit.fstats(path, options=replace(options, save_genotypes=tmp_path / "saved"), tests=TESTS)
    again = coalkit.fstats(tmp_path / "saved", populations=panel, tests=TESTS)
    assert (again.fst, again.d, again.stability) == (direct.fst, direct.d, direct.stability)
    assert again.stability[0].part == "transitions"
    assert again.summary[Count.SAMPLES_BY_READS] == len(calls.samples)


def test_damage_is_seen_in_eigenstrat_files(sound, tmp_path):
    calls = flaws.damage(sound, A_AND_C, 0.7, generator())
    members = zip(calls.samples, calls.population, strict=True)
    sites = enumerate(zip(calls.place.tolist(), calls.bases.tolist(), strict=True))
    tables = {
        "ind": (f"{name} U {calls.populations[each]}" for name, each in members),
        "snp": (f"s{row} {contig} 0.0 {at} {ref} {alt}" for row, ((contig, at), (ref, alt)) in sites),
        "geno": map("".join, np.array(list("2109"))[calls.genotypes].tolist()),
    }
    for suffix, lines in tables.items():
        (tmp_path / f"set.{suffix}").write_text("\n".join(lines))
    result = coalkit.fstats(tmp_path / "set.geno", tests=TESTS)
    assert result.set_aside == ("transitions",)
    assert result.d[0].value == pytest.approx(calls.run(coalkit.fstats, tests=TESTS).d[0].value)


def test_a_d_that_transitions_alone_carry_is_computed_without_them(sound):
    damaged = flaws.damage(sound, A_AND_C, 1, generator())
    shared = np.tile(2 * np.isin(damaged.population, A_AND_C), (300, 1))
    damaged = damaged.with_sites(shared, generator(), np.tile(["C", "T"], (300, 1)))
    unchecked, checked = (
        damaged.run(coalkit.fstats, tests=TESTS, skip_checks=each) for each in ("damage,stability", "damage")
    )
    assert abs(checked.d[0].z) < 3 < unchecked.d[0].z
    assert checked.set_aside == ("transitions",)
    assert any("D(A,B;C,D) was significant, but transversions" in each for each in checked.warnings)


def test_fstats_shows_its_checks_in_text_json_and_tables(admixed, tmp_path):
    vcf, panel = flaws.hybrid_sample(admixed, [0, 4], 0.7, generator()).write(tmp_path)
    words = f"fstats {vcf} --populations {panel} --test A,B,C,D --json -o {tmp_path}/out"
    run = CliRunner().invoke(main, words.split(), catch_exceptions=False)
    assert "The checks set aside the sample A_0." in run.stderr
    assert "No significant D is contradicted by transversions (1 tested)." in run.stderr
    result = json.loads(run.stdout)
    samples, set_aside, stability = (
        list(csv.DictReader((tmp_path / "out" / f"{name}.tsv").read_text().splitlines(), delimiter="\t"))
        for name in ("samples", "set_aside", "stability")
    )
    assert [samples[0]["done"]] == result["samples"][0]["done"] == ["left out"]
    assert [row["set_aside"] for row in set_aside] == result["set_aside"] == ["the sample A_0"]
    assert float(stability[0]["value"]) == pytest.approx(result["stability"][0]["value"])
    assert float(stability[0]["value"]) == pytest.approx(result["d"][0]["value"], rel=0.3)
    assert float(stability[0]["chance"]) < 1 - SURE_SUPPORT


def test_sure_splits_do_not_fall_as_the_tree_deepens():
    counts = []
    for height in (1, 10, 100):
        history = random_history(7, height, 2)
        sure = sure_clades(unlinked_snps(history, 6, 1500, 2).infer(), history.tree)
        assert all(sure)
        counts.append(len(sure))
    assert counts == sorted(counts)
    assert counts[-1] == 4


@pytest.mark.parametrize("height", [10, 100])
def test_single_samples_of_deep_species_give_sane_lengths(height):
    history = random_history(7, height, 1)
    result = unlinked_snps(history, 2, 1500, 1).infer()
    assert splits(result.tree) == splits(history.tree)
    assert max(each.length or 0 for each in result.branches) < 5 * np.nanmax(history.tree.length)


def test_a_run_of_unlinked_loci_is_no_region():
    assert unlinked_snps(random_history(7, 100, 2), 6, 1500, 2).infer().set_aside == ()


@pytest.mark.parametrize("strength", [0.7, 1.0])
def test_calls_that_lean_toward_ref_are_named_and_make_no_edge(sound, strength):
    result = flaws.low_depth_without_reads(sound, A_AND_C, strength, generator()).run(coalkit.infer, seed=1)
    assert result.lengths_are_relative and not result.admixture
    assert any("called as one allele" in each for each in result.warnings)


def test_too_few_shared_false_snps_to_set_aside_give_only_weak_edges(sound):
    result = flaws.shared_false_snps(sound, A_AND_C, 0.3, generator()).run(coalkit.infer, seed=1)
    assert max(edge.support for edge in result.admixture) < 0.5
    assert max(result.stability, key=lambda each: each.chance).part == "alleles with no homozygote"


def test_false_snps_that_two_populations_share_are_set_aside(sound):
    flawed = flaws.shared_false_snps(sound, A_AND_C, 0.9, generator())
    assert flawed.run(coalkit.infer, seed=1, skip_checks="stability").admixture
    result = flawed.run(coalkit.infer, seed=1)
    assert (splits(result.tree), result.admixture) == (splits(AGES), ())
    assert result.set_aside == ("alleles with no homozygote",)


def test_inbred_samples_do_not_lean_when_the_commoner_allele_is_called_ref(sound):
    calls = flaws.likeliest_calls_without_reads(sound, A_AND_C, 0.7, generator())
    is_swapped = (calls.genotypes.clip(0).sum(axis=1) > (calls.genotypes >= 0).sum(axis=1))[:, None]
    swapped = np.where(is_swapped & (calls.genotypes >= 0), 2 - calls.genotypes, calls.genotypes)
    result = replace(calls, genotypes=swapped).run(coalkit.infer, seed=1)
    assert result.summary[Count.ONE_COPY_SAMPLES] and not result.lengths_are_relative
