"""What becomes of each kind of record and call."""

import gzip

import pytest

from coalkit import InputError, InputOptions, read_haplotypes
from tests.data.files import record, rows, write, write_vcf

PLAIN = record(1, "0|1 0|1 0|1")


@pytest.fixture
def read(tmp_path):
    def read(records, samples="a b c", header="", **options):
        path = write_vcf(tmp_path / "my calls.vcf", records, samples, header)
        data = read_haplotypes(path, InputOptions(locus_rule="contigs", **options))
        return data.loci[0], data.summary

    return read


def test_ancestral_allele_becomes_zero(read):
    notes = ["AA=A|||", "AA=g|||", "AA=G", "AA=.|||", "AA=T", "AA=N", "."]
    records = [record(position, "0|1 1|1 0|0", info=info) for position, info in enumerate(notes, 1)]
    locus, summary = read(records)
    assert rows(locus) == ["011100", "100011", "100011"] + ["011100"] * 4
    assert locus.polarised.tolist() == [True] * 3 + [False] * 4
    assert summary["sites with a known ancestral allele"] == 3
    assert not read(records, ancestral="unknown")[0].polarised.any()


def test_major_allele_overrides_the_annotation_and_leaves_ties_open(read):
    locus, _ = read([record(1, "1|1 1|. 0|1", info="AA=A"), record(2, "0|1 1|1 0|0")], ancestral="major")
    assert (rows(locus), locus.polarised.tolist()) == (["000.10", "011100"], [True, False])


def test_outgroup_sample_polarises_where_it_is_homozygous_and_is_not_a_population(read):
    outgroup = ["0|0", "1/1", "0/1", "./.", "2|2"]
    records = [record(place, f"{call} 0|1 0|0", alt="G,T") for place, call in enumerate(outgroup, 1)]
    locus, _ = read(records, ancestral_sample="A")
    assert locus.haplotype_names == ("b_1", "b_2", "c_1", "c_2")
    assert rows(locus) == ["0100", "1011", "0100", "0100", "0100"]
    assert locus.polarised.tolist() == [True, True, False, False, False]


def test_only_passing_biallelic_snps_are_used_and_the_rest_are_counted(read):
    locus, summary = read(
        [
            record(1, "0|1 0|0 0|0", filter="."),
            record(2, "0|1 0|0 0|0", filter="q10"),
            record(3, "0|1 0|0 0|0", alt="AT"),
            record(4, "0|1 0|0 0|0", alt="*"),
            record(5, "0|1 0|0 0|0", alt="<DEL>"),
            record(6, "0|1 2|0 0|0", alt="G,T"),
            record(7, "2|1 2|2 1|1", alt="G,T", info="AA=T"),
            record(8, "0|0 0|1 0|0", ref="CT", alt="AT,C"),
            record(10, "0|1 0|0 0|0"),
            record(10, "0|0 0|0 1|0", alt="T"),
            record(11, "1|1 1|1 1|1"),
            record(12, "0|0 0|0 0|0", alt="."),
            record(13, "0|1 0|0 0|0", ref="AC", alt="GT"),
        ]
    )
    assert rows(locus) == ["010000", "010011", "000100"]
    assert locus.site_positions.tolist() == [0, 6, 7]
    left_out = {
        reason[18:]: count for reason, count in summary.items() if reason.startswith("records left out")
    }
    assert left_out == {
        "failed a filter": 1,
        "indels and other variants that are not SNPs": 3,
        "multiallelic": 3,
        "no variation in the samples": 3,
    }


def test_missing_and_unphased_calls_are_missing(read):
    calls = ["./. 0|1 1|1", "0|1 0/1 1/1", "0|1 0|1 ./1", "0|1 .|1 0|0", ". 1|0 0|0", "0|1 0|1 0|0"]
    locus, summary = read([record(position, each) for position, each in enumerate(calls, 1)])
    assert rows(locus) == ["..0111", "01..11", "0101..", "01.100", "..1000", "010100"]
    assert summary["heterozygous calls read as missing: unphased"] == 1
    assert summary["missing calls"] == 4


def test_records_may_come_in_any_order(read):
    locus, _ = read([record(9, "1|1 0|0 0|0"), record(3, "0|1 0|0 0|0", contig="2"), PLAIN])
    assert (rows(locus), locus.site_positions.tolist()) == (["010101", "110000"], [0, 8])


def test_mostly_unphased_input_says_what_to_do(read):
    with pytest.raises(InputError, match=r"mostly unphased: 2 of 3 .*SHAPEIT"):
        read([record(1, "0/1 0/1 0|1")])


def test_a_polyploid_call_is_phased_only_if_all_its_copies_are(read):
    locus, _ = read([record(1, "0|0/1 0|1|1 0|1"), record(2, "0|0|1 0|1|1 0|1")])
    assert rows(locus) == ["...01101", "00101101"]


def test_an_allele_number_too_large_to_hold_is_never_read_as_another(read):
    locus, _ = read([record(1, "0|1 0|65536 257|1"), record(2, "0|1 0|1 0|1")])
    assert rows(locus) == ["010..1", "010101"]


@pytest.mark.parametrize("kind", ["Integer", "String", None])
def test_calls_outside_the_main_phase_set_are_missing(read, kind):
    header = f'##FORMAT=<ID=PS,Number=1,Type={kind},Description="Phase set">\n' if kind else ""
    calls = ["0|1:1 0|1:. 0|0:.", "1|0:2 0|1:. 0|0:.", "0|1:2 0|1:. 1|1:."]
    records = [record(place, each, format="GT:PS") for place, each in enumerate(calls, 1)]
    locus, _ = read([*records, record(9, "1|1 0|1 0|0")], header=header)
    assert rows(locus) == ["..0100", "100100", "010111", "110100"]


@pytest.mark.parametrize(
    ("calls", "expected", "names"),
    [
        (["0 1 1", "1 0 1"], ["011", "101"], "a_1 b_1 c_1"),
        (["0|1 1 0", "1|1 0 1"], ["0110", "1101"], "a_1 a_2 b_1 c_1"),
        (["0|1 1|1 0|0", "1 0 1"], ["011100", "1.0.1."], "a_1 a_2 b_1 b_2 c_1 c_2"),
        (["0|1|1 1|0 0"], ["011100"], "a_1 a_2 a_3 b_1 b_2 c_1"),
        ([".|0 0|1 0|0"] * 2 + ["0|0 0|1 0|0"], ["00100"] * 3, "a_2 b_1 b_2 c_1 c_2"),
    ],
)
def test_ploidy(read, calls, expected, names):
    locus, _ = read([record(position, each) for position, each in enumerate(calls, 1)])
    assert (rows(locus), locus.haplotype_names) == (expected, tuple(names.split()))


def test_panel_orders_and_limits_the_samples(read, tmp_path):
    panel = write(tmp_path / "panel", "sample pop\nz Y\nD Y\nc X\nb Y\na X\nq Z\n")
    records = [record(1, "0|0 0|1 1|0 1|1 0|0")]
    locus, summary = read(records, "a b c d e", populations=panel)
    assert (rows(locus), locus.population.tolist()) == (["11011000"], [0] * 4 + [1] * 4)
    assert summary["samples left out: not in the panel"] == 1
    assert rows(read(records, "a b c d e", populations=panel, individuals=1)[0]) == ["1110"]
    assert rows(read(records, "a b c d e", populations=panel, only=["x"])[0]) == ["1000"]
    with pytest.raises(InputError, match="no samples: 'Z'"):
        read(records, "a b c d e", populations=panel, only=["X", "Z"])


def test_bcf_gzip_and_windows_line_ends_read_like_plain_text(tmp_path):
    import cyvcf2

    records = [record(1, "0|1 1|1 0|0", info="AA=G"), record(5, "0|1 .|1 0|0")]
    plain = write_vcf(tmp_path / "a.vcf", records, header="##contig=<ID=1>\n")
    (tmp_path / "zipped").write_bytes(gzip.compress(plain.read_bytes()))
    (tmp_path / "windows").write_bytes(plain.read_bytes().replace(b"\n", b"\r\n"))
    write(tmp_path / "edited", "\ufeff" + plain.read_text().replace("\n", " \n\n"))
    reader = cyvcf2.VCF(plain)
    writer = cyvcf2.Writer(tmp_path / "binary", reader, mode="wb")
    for variant in reader:
        writer.write_record(variant)
    writer.close()
    for name in ("zipped", "windows", "edited", "binary"):
        assert rows(read_haplotypes(tmp_path / name).loci[0]) == ["100011", "01.100"]
    (tmp_path / "binary").write_bytes((tmp_path / "binary").read_bytes()[:-28])
    with pytest.raises(InputError, match="end marker"):
        read_haplotypes(tmp_path / "binary")


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([], "no records"),
        ([PLAIN, record(2, "0|1 0|0")], "line 7: record 2 cannot be read"),
        ([PLAIN, record(2, "0|1 x 0|0", contig="undeclared")], "line 7: record 2 cannot be read"),
        ([PLAIN, "1\t5\t.\tA"], "cut off"),
        ([PLAIN, record(2, ". . .", format=".")], "1:2 has no genotypes"),
        # Asked for these two records' genotypes, htslib would exit.
        ([PLAIN, record(2, "0|1 0|0 0|0", format=":GT")], "1:2 has no genotypes.*must start with GT"),
        ([PLAIN, record(2, "3 4 5", format="DP:GT")], "1:2 has no genotypes.*must start with GT"),
        ([record(1, "0|1 0|0 0|0 1|1")], "line 6: the first record has 4 columns of genotypes.* names 3"),
        ([record(1, "0|1 0|0 0|0", alt="AT")], r"no biallelic SNP.*not SNPs \(1\)"),
    ],
)
def test_bad_vcf(read, records, message):
    with pytest.raises(InputError, match=message):
        read(records)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"999\t.\tA", b"999\t.\t\xe9", "1:999 has an allele or phase set that is not plain text"),
        (b"GT,Number=1,Type=String", b"GT,Number=1,Type=Float", "record 1 cannot be read"),
        (b"##INFO", b"##FORMAT=<ID=PS,Number=1>\n##INFO", "GT and PS their usual types"),
        (b"##INFO", b"##FORMAT=<ID=PS,Number=0,Type=Flag>\n##INFO", "GT and PS their usual types"),
    ],
)
def test_bad_bytes_and_types_in_a_gzipped_vcf(tmp_path, old, new, message):
    records = [record(place, "0|1 0|0 1|1") for place in range(1, 1000)]
    vcf = write_vcf(tmp_path / "a.vcf", records, header="##contig=<ID=1>\n")
    vcf.write_bytes(gzip.compress(vcf.read_bytes().replace(old, new)))
    with pytest.raises(InputError, match=message):
        read_haplotypes(vcf)


@pytest.mark.parametrize("name", ["Smith,J", "^a", "Zoë"])
def test_odd_sample_names(tmp_path, name):
    vcf = write_vcf(tmp_path / "a.vcf", [record(1, "0|0 0|1 1|1")], f"a {name} c")
    panel = write(tmp_path / "panel", f"{name}\tX\nc\tY\n")
    assert rows(read_haplotypes(vcf, InputOptions(populations=panel)).loci[0]) == ["0111"]


def test_header_may_declare_only_some_contigs(tmp_path):
    records = [record(place, "0|1 0|0 1|1", contig=contig) for contig in "12" for place in (1, 2)]
    vcf = write_vcf(tmp_path / "a.vcf", records, header="##contig=<ID=1>\n")
    loci = read_haplotypes(vcf, InputOptions(locus_rule="contigs")).loci
    assert [(locus.contig, len(locus.alleles)) for locus in loci] == [("1", 2), ("2", 2)]


def test_cut_off_gzip_is_refused(tmp_path):
    plain = write_vcf(tmp_path / "a.vcf", [record(place, "0|1 0|0 1|1") for place in range(1, 30_000)])
    packed = gzip.compress(plain.read_bytes(), mtime=0)
    plain.write_bytes(packed[: len(packed) // 2])
    with pytest.raises(InputError, match="cut off"):
        read_haplotypes(plain)
