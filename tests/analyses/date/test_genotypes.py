"""Genotypes of every quality give the true ages."""

from dataclasses import replace

import numpy as np
import pytest

from coalkit import InputError
from harness import flaws
from harness.dated_histories import LOCUS_LENGTH, simulate_loci, write_loci
from harness.flaws import Calls
from tests.analyses.date.known import (
    SIZES,
    TRUTH,
    ages,
    as_calls,
    assert_right,
    date,
    date_files,
    generator,
    has_warning,
    simulated,
)


@pytest.fixture(scope="module")
def sound():
    return date(*simulated())


def of_samples(calls, columns):
    return replace(calls, genotypes=calls.genotypes[:, columns], population=calls.population[columns])


def test_sound_calls_give_the_ages_and_sizes(sound):
    assert_right(sound)
    assert {"".join(each.populations): each.size for each in sound.sizes} == pytest.approx(SIZES, rel=0.2)
    assert (sound.time_unit, sound.warnings, sound.migration_was_tested) == ("generations", (), False)


def test_the_errors_of_cells_allow_for_linkage(sound):
    excess = np.array([each.observed - each.fitted for each in sound.fit.pairs])
    errors = np.array([each.standard_error for each in sound.fit.pairs])
    poisson = np.sqrt([each.fitted + 1 for each in sound.fit.pairs])
    assert 0.5 < np.nanstd(excess / errors) < 1.2 < np.nanstd(excess / poisson)


@pytest.mark.parametrize("share", [0.1, 0.4])
def test_missing_calls_keep_the_scale(sound, share):
    snps, sites = simulated()
    result = date(snps.with_missing(share, 1), sites)
    assert_right(result, 0.2)
    assert result.scale.diversity == pytest.approx(sound.scale.diversity, rel=0.03)
    assert (result.least_minor_copies, result.warnings) == (1, ())


def test_samples_may_differ_in_size():
    snps, sites = simulated()
    result = date(of_samples(as_calls(snps), [0, 1, 2, 3, 4, 5, 10, 11, 12]), sites)
    assert result.copies == (10, 2, 6)
    assert_right(result, 0.25)


@pytest.mark.parametrize("number", [1, 5])
def test_a_pseudo_haploid_sample_is_one_copy(number):
    snps, sites = simulated()
    calls = as_calls(snps)
    drawn = 2 * generator().binomial(1, calls.genotypes / 2)
    calls = replace(calls, genotypes=np.where(calls.population == 0, drawn, calls.genotypes))
    result = date(of_samples(calls, [*range(number), *range(5, 15)]), sites)
    assert result.copies == (number, 10, 10)
    assert (result.sizes[0].size is None) == (number == 1)
    assert_right(result, 0.25)


@pytest.mark.parametrize("field", ["AD", "PL"])
def test_two_reads_a_site_are_enough(field):
    snps, sites = simulated()
    read = flaws.with_reads(as_calls(snps), [0], 2, generator())
    result = date(
        read.where((read.genotypes > 0).any(axis=1)), sites, lambda calls, to: calls.write(to, field)
    )
    assert result.least_minor_copies == 2
    assert_right(result, 0.3)


def test_calls_from_few_reads_are_refused_without_them():
    snps, sites = simulated()
    with pytest.raises(InputError, match="lean toward one allele"):
        date(flaws.low_depth_without_reads(as_calls(snps), [0, 1, 2], 0.7, generator()), sites)


@pytest.mark.parametrize(("depth", "write"), [(20, Calls.write), (200, Calls.write_sync)])
def test_pools(depth, write):
    snps, sites = simulated()
    pools, sizes = flaws.pooled(as_calls(snps), depth, generator())
    assert_right(date(pools, sites, write, options={"pool_sizes": sizes}), 0.25)


def test_alignments_with_recurrent_mutation(tmp_path):
    """A and C differ at 5% of their sites."""
    rate = 0.05 / 56_000
    result = date_files(*write_loci(simulate_loci(TRUTH, 6, 400, 300, rate, 1), tmp_path), mutation_rate=rate)
    assert (result.scale.sites, result.scale.sites_source) == (120_000, "the alignments")
    assert result.sizes[-1].size == pytest.approx(SIZES["ABC"], rel=0.1)
    assert_right(result, 0.25)


def with_invariant_records(snps, folder, are_blocks):
    """Each SNP ends a run of ten sites."""
    place = np.arange(len(snps.contig)) - snps.contig.searchsorted(snps.contig)
    vcf, panel = replace(snps, position=10 * place + 9).write(folder)
    written = vcf.read_text().splitlines()
    lines, records = written[: -len(place)], written[-len(place) :]
    lines.insert(1, '##INFO=<ID=END,Number=1,Type=Integer,Description="">')
    calls = "\t0|0" * len(snps.samples)
    for contig, start, record in zip(snps.contig, 10 * place + 1, records, strict=True):
        if are_blocks:
            lines.append(f"c{contig}\t{start}\t.\tA\t<NON_REF>\t.\t.\tEND={start + 8}\tGT{calls}")
        else:
            lines += [f"c{contig}\t{site}\t.\tA\t.\t.\t.\t.\tGT{calls}" for site in range(start, start + 9)]
        lines.append(record)
    vcf.write_text("\n".join(lines) + "\n")
    return vcf, panel


@pytest.mark.parametrize("are_blocks", [False, True])
def test_an_all_sites_vcf_or_a_gvcf_gives_its_own_scale(tmp_path, are_blocks):
    snps, _ = simulated(num_snps=3000)
    sites = 10 * len(snps.contig)
    result = date_files(*with_invariant_records(snps, tmp_path, are_blocks))
    assert (result.scale.sites, result.scale.sites_source) == (sites, "the invariant records")
    packed = replace(snps, position=np.arange(len(snps.contig)))
    assert ages(result) == pytest.approx(ages(date(packed, sites)))


def test_a_bed_file_gives_the_scale(tmp_path, sound):
    snps, sites = simulated()
    bed = tmp_path / "callable.bed"
    bed.write_text("".join(f"c{locus}\t0\t{LOCUS_LENGTH}\n" for locus in range(sites // LOCUS_LENGTH)))
    result = date(snps, None, options={"callable": bed})
    assert (result.scale.sites, result.scale.sites_source) == (sites, "--callable")
    assert ages(result) == pytest.approx(ages(sound))


def test_one_snp_a_locus_gives_no_scale():
    snps, sites = simulated()
    result = date(snps.where(np.unique(snps.contig, return_index=True)[1]), sites)
    assert result.time_unit == "relative"
    assert has_warning(result, "The SNPs seem thinned")
    assert not has_warning(result, "--sequence-length")


@pytest.mark.parametrize("is_thinned", [False, True])
def test_loci_along_chromosomes_give_a_scale_unless_they_are_thinned(is_thinned):
    snps, sites = simulated()
    locus = np.unique(snps.contig, return_inverse=True)[1]
    placed = replace(snps, contig=locus // 100, position=locus % 100 * 1_000_000 + snps.position)
    if is_thinned:
        placed = placed.where(np.abs(np.diff(placed.position, prepend=-1000)) > 100)
    assert date(placed, sites).time_unit == ("relative" if is_thinned else "generations")


def test_too_few_snps_are_refused():
    snps, sites = simulated()
    with pytest.raises(InputError, match="at least 50 SNPs"):
        date(snps.where(slice(0, 12_000, 400)), sites)
