import gzip

import pytest

from coalkit import InputError
from coalkit.formats.input_kind import InputKind, input_kind


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("((A,B),C)\n", InputKind.GENE_TREES),
        ("\ufeff# my trees\n\n[&R] (A,\nB);", InputKind.GENE_TREES),
        ("locus1 ((A,B),C)\n", InputKind.GENE_TREES),
        ("locus1 = (A,B,C);\n", InputKind.GENE_TREES),
        pytest.param("locus1 " + "((A,B)," * 5000 + "C" + ")" * 5000 + ";", InputKind.GENE_TREES, id="long"),
        ("Samples (Kenya, 2019)\n>a\nACGT\n", InputKind.ALIGNMENT),
        ("#nexus\nbegin data;\nend;\nBEGIN TREES;\n", InputKind.GENE_TREES),
        ("#NEXUS\nbegin data;\n", InputKind.ALIGNMENT),
        (">a (b,c);\nACGT\n", InputKind.ALIGNMENT),
        (" 2 4\na ACGT\nb ACGT\n", InputKind.ALIGNMENT),
        ("##fileformat=VCFv4.3\n", InputKind.VCF),
        ("./ms 4 1 -T -t 2\n1 2\n\n//\n((1,2),(3,4));\n", InputKind.MS),
        ("//\nsegsites: 0\n", InputKind.MS),
    ],
)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_kind_is_told_from_contents(tmp_path, text, kind, pack):
    (path := tmp_path / "input.vcf").write_bytes(pack(text.encode()))
    assert input_kind(path) is kind


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"\n", "empty"), (b"ann YRI\n", "not known"), (b"\x00\x01", "not UTF-8"), (b"\x1f\x8b\x08", "cut off")],
)
def test_other_files_are_refused(tmp_path, content, message):
    (path := tmp_path / "input").write_bytes(content)
    with pytest.raises(InputError, match=message):
        input_kind(path)
