"""Valid VCF and BED that is rare, or new in VCF 4.4; and the VCFs of RAD pipelines."""

import pytest

from coalkit import InputOptions, choose_loci, read_haplotypes
from coalkit.counts import Count, LeftOut
from coalkit.data.genotypes.vcf_source import VcfGenotypes
from coalkit.formats.genotypes.calls import Tally, join_calls
from coalkit.formats.genotypes.vcf import VcfFile
from coalkit.formats.genotypes.vcf_text import Part
from tests.data.files import record, rows, write, write_vcf

FIRST = record(10, "1|1 0|0 0|0", info="AA=A")


def as_version(path, version):
    return write(path, path.read_text().replace("VCFv4.2", f"VCFv{version}"))


@pytest.mark.parametrize(
    ("version", "second", "expected"),
    [
        ("4.4", record(20, "|1|1 |1|0 /0/0", info="AA=A"), "111000"),
        ("4.5", record(20, "1|1:1 1|0:1 0|0:", format="GT:LAA", info="AA=A"), "111000"),
        ("4.2", record(20, "1|1 1|1 0|2", alt="G,*", info="AA=A"), "11110."),
        ("4.1", record(20, "1|1 1|1 0|0", ref="CT", alt="TT,C", info="AA=C"), "111100"),
        ("4.3", record(20, "1|1 1|1 0|0", ref="CT", alt="TT,C", info="AA=T"), "000011"),
        ("4.3", record(20, "1|1 1|0 0|0", alt="G,<*>", info="AA=A"), "111000"),
    ],
)
def test_both_snps_are_read_and_polarised(tmp_path, version, second, expected):
    (locus,) = read_haplotypes(as_version(write_vcf(tmp_path / "a.vcf", [FIRST, second]), version)).loci
    assert rows(locus) == ["110000", expected] and locus.polarised.all()


def test_a_record_without_genotypes_is_counted(tmp_path):
    vcf = write_vcf(tmp_path / "a.vcf", [FIRST, record(15, "3 4 5", alt="<DEL>", format="DP")])
    data, tally = read_haplotypes(vcf), Tally(3)
    assert rows(data.loci[0]) == ["110000"] and data.summary[LeftOut.WITHOUT_GENOTYPES] == 1
    assert join_calls(list(VcfGenotypes(VcfFile(vcf)).read(Part(), "abc", tally))).alt.tolist() == [[2, 0, 0]]
    assert tally.account.counts[LeftOut.WITHOUT_GENOTYPES] == 1


@pytest.mark.parametrize("header", ["", '##FORMAT=<ID=PSL,Number=P,Type=String,Description="Phase">\n'])
def test_lists_of_phase_sets_count_as_phase_sets_do(tmp_path, header):
    records = [
        record(place, f"1|0:{start}*1,{start}*2 1|1:.,. 0|0:.,.", format="GT:PSL")
        for place, start in ((10, "c*10"), (20, "c*10"), (30, "c*30"))
    ]
    data = read_haplotypes(as_version(write_vcf(tmp_path / "a.vcf", records, header=header), "4.4"))
    assert rows(data.loci[0]) == ["101100", "101100", "..1100"] and data.summary[Count.OTHER_PHASE_SET] == 1


def test_a_contig_of_the_assembly_is_not_the_chromosome(tmp_path):
    vcf = write_vcf(tmp_path / "a.vcf", [FIRST, record(10, "0|1 0|1 0|0", contig="<1>")])
    assert [locus.contig for locus in read_haplotypes(vcf).loci] == ["1", "<1>"]


def test_each_haplotype_of_stacks_gives_its_snps(tmp_path):
    records = [
        record(0, "0/1 2/2 ./.", contig="7", ref="AC", alt="GC,GT", info="snp_columns=6,12"),
        record(0, "0/0 0/1 1/1", contig="9", info="snp_columns=47"),
    ]
    first, second = read_haplotypes(write_vcf(tmp_path / "a.vcf", records)).loci
    assert rows(first) == ["0111", "0011"] and first.site_positions.tolist() == [5, 11]
    assert rows(second) == ["000111"]


def test_stacks_loci_on_a_reference_run_both_ways_and_share_no_phase(tmp_path):
    forward = record(1000, "0/1 1/1 0/0", ref="AC", alt="GT", info="snp_columns=6,12")
    backward = record(1003, "0/1 0/0 1/1", ref="A", alt="G", info="snp_columns=10")
    records = [forward.replace("\t.\t", "\t1:1:+\t", 1), backward.replace("\t.\t", "\t2:1:-\t", 1)]
    options = InputOptions(locus_rule="contigs")
    (locus,) = read_haplotypes(write_vcf(tmp_path / "a.vcf", records), options).loci
    assert locus.site_positions.tolist() == [993, 1004, 1010] and rows(locus) == [
        "..0011",
        "011100",
        "011100",
    ]


def test_every_rad_locus_is_used_without_contig_lines(tmp_path):
    records = [
        record(place, "0|1 1|1 0|0", contig=f"RAD_{locus}")
        for locus in range(300)
        for place in range(5, 6 + 13 * (locus % 10), 40)
    ]
    data = read_haplotypes(write_vcf(tmp_path / "a.vcf", records))
    assert (len(data.loci), data.summary[Count.SITES_USED]) == (300, len(records))


def test_an_interval_of_no_length_is_counted(tmp_path):
    vcf = write_vcf(tmp_path / "a.vcf", [FIRST, record(620, "1|1 0|1 0|0")])
    survey = choose_loci(
        vcf, options=InputOptions(loci=write(tmp_path / "a.bed", "1 0 100\n1 300 300\n1 600 700"))
    )
    assert [locus.start for locus in survey.loci] == [0, 600] and survey.summary[LeftOut.EMPTY_LOCI] == 1


def rates(tmp_path, contigs, mapped, declared=True):
    header = "".join(f"##contig=<ID={name}>\n" for name in contigs if declared)
    records = [record(place, "1|1 0|1 0|0", contig=name) for name in contigs for place in (10, 20)]
    markers = "".join(f"1 {name} 0\n1000001 {name} {name}\n" for name in mapped)
    options = InputOptions(genetic_map=write(tmp_path / "map", "pos chr cM\n" + markers), all_contigs=True)
    survey = choose_loci(write_vcf(tmp_path / "a.vcf", records, header=header), options=options)
    return {locus.contig: locus.rate for locus in survey.loci}


def test_x_takes_the_map_of_23_only_where_that_is_no_autosome(tmp_path):
    assert rates(tmp_path, ["22", "chrX"], ["22", "23"]) == {"22": 22, "chrX": 23}
    assert rates(tmp_path, ["23", "X"], ["22", "23"]) == {"23": 23, "X": None}
    assert rates(tmp_path, ["22", "X"], ["22", "23", "24"]) == {"22": 22, "X": None}
    assert rates(tmp_path, ["23", "X"], ["22", "23"], declared=False) == {"23": 23, "X": None}
