import gzip

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from coalkit.errors import InputError, LimitError
from coalkit.formats.alignments.alignment import read_alignment

ROWS = ["ACGTACGTAC-N", "ACGTTCGTACRN", "ACGAACGTACG?"]
FASTA = ">a\nACGTACGTAC-N\n>b\nACGTTCGTACRN\n>c\nACGAACGTACG?\n"
PHYLIP = "3 12\na ACGTACGTAC-N\nb ACGTTCGTACRN\nc ACGAACGTACG?\n"


def nexus(matrix, options="datatype=dna", after=""):
    return (
        f"#NEXUS\nbegin data;\ndimensions ntax=3 nchar=12;\nformat {options};\nmatrix\n{matrix};\nend;{after}"
    )


NEXUS = nexus(PHYLIP[5:])


def read(tmp_path, content):
    path = tmp_path / "my alignment"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    alignment = read_alignment(path)
    return list(alignment.names), [row.tobytes().decode() for row in alignment.letters]


@pytest.mark.parametrize(
    "content",
    [
        FASTA,
        FASTA.lower().replace("t", "u").replace("n", "x"),
        "\ufeff" + FASTA.replace("\n", " \r\n\r\n"),
        gzip.compress(FASTA.encode(), mtime=0),
        "Samples of 1993\n; note\n"
        + FASTA.replace("GTAC", "GT\nA\tC").replace(">b", "# note\n> b from Giza"),
        PHYLIP,
        "A title\n\n " + PHYLIP.replace(" A", "\tA").replace("12", "12 I").replace("\n", "\n\n"),
        "3 12\na ACGTAC\nb ACGTTC\nc ACGAAC\n\nGTAC-N\nGTA CRN\nGTACG?\n",
        "3 12\na ACGTAC\nGTAC-N\nb ACGTTC\nGTACRN\nc ACGAAC\nGTACG?\n",
        "3 12\na\nACGTAC\nGTAC-N\nb\nACGTTC\nGTACRN\nc\nACGAAC\nGTACG?\n",
        "3 12\na\nACGTAC\nGTAC-N\nb ACGTTCGTACRN\nc ACG\nAAC\nGTA\nCG?\n",
        NEXUS,
        NEXUS.lower(),
        nexus(
            "a ACGTAC\nb ACGTTC\nc ACGAAC\n\na GTAC-N\nb GTACRN [x]\nc GTACG?\n", "datatype=dna interleave"
        ),
        nexus(
            "a ACGTACGTAC*N\nb ....T.....{AG}.\nc ...A......G0\n", "datatype=dna matchchar=. gap=* missing=0"
        ),
        nexus(PHYLIP[5:], after="\nbegin sets; odd command; end;\nbegin trees; tree t = ((; end;"),
    ],
)
def test_every_form_gives_the_same_alignment(tmp_path, content):
    assert read(tmp_path, content) == (["a", "b", "c"], ROWS)


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (">H sapiens 1\nAC\n>H sapiens 2\nAG\n", ["H sapiens 1", "H sapiens 2"]),
        (">Zoë\nAC\n>007\nAG\n", ["Zoë", "007"]),
        ("2 2\nH sapiens AC\nabcdefghijAG\n", ["H sapiens", "abcdefghij"]),
        ("2 2\nlonger_than_ten_a AC\nlonger_than_ten_c AG\n", ["longer_than_ten_a", "longer_than_ten_c"]),
        (NEXUS.replace("\na ", "\n'Zoë''s one' "), ["Zoë's one", "b", "c"]),
    ],
)
def test_names(tmp_path, content, names):
    assert read(tmp_path, content)[0] == names


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("((a,b),c);", "not an alignment"),
        (FASTA[3:], "line 1: a sequence comes before any name"),
        (FASTA[:-3], "line 5: sequence 'c' has 10 sites and others have 12"),
        (FASTA + ">d\n", "'d' is empty"),
        (FASTA.replace(">b", ">"), "number 2 has no name"),
        (FASTA.replace(">c", ">a"), "line 5: 2 sequences are named 'a'"),
        (PHYLIP.replace("c A", "a A"), "2 sequences are named 'a'"),
        (NEXUS.replace("c A", "a A"), "2 sequences are named 'a'"),
        (">a\nMKLVEFPQ\n>b\nMKLVEFPQ\n", "protein"),
        ("2 8\na MKLVEFPQ\nb MKLVEFPQ\n", "protein"),
        (nexus(PHYLIP[5:], "datatype=protein"), "protein"),
        (FASTA.replace("R", "7"), "line 3: sequence 'b' has '7' at site 11"),
        (FASTA.replace("R", "."), "gap or a match"),
        (PHYLIP[:-3], "'c' has 10 sites"),
        (PHYLIP.replace("3 12", "3 13"), "promises 3 of 13"),
        (PHYLIP.replace("3 12", "2 12"), "promises 2 of 12"),
        (PHYLIP.replace("3 12", "999999999 12"), "cut off"),
        (PHYLIP + PHYLIP, "several"),
        (NEXUS[:-20], "no complete DATA block"),
        (NEXUS.replace("RN", "R"), "same length"),
        (NEXUS + NEXUS[6:], "several matrices"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


@settings(max_examples=300, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from([FASTA, PHYLIP, NEXUS]), st.data())
def test_a_damaged_file_is_read_or_refused(tmp_path, clean, data):
    start = data.draw(st.integers(0, len(clean)))
    insert = data.draw(st.text("AC \n;=>[]()'{}é1.", max_size=3))
    try:
        names, rows = read(tmp_path, clean[:start] + insert + clean[start + data.draw(st.integers(0, 9)) :])
    except InputError:
        return
    assert len(set(names)) == len(rows)
    assert set("".join(rows)) <= set("ACGTRYSWKMBDHVN?-")


def test_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("coalkit.formats.alignments.alignment.MAX_CHARACTERS", len(FASTA))
    assert read(tmp_path, FASTA)[1] == ROWS
    with pytest.raises(LimitError, match="limit of 48 characters"):
        read(tmp_path, FASTA + "\n")


def test_public_alignment(shared_data):
    letters = read_alignment(shared_data / "alignments" / "hcv_egypt_1993.nexus").letters
    assert letters.shape == (63, 411)
    assert sum(len(set(column) & set(b"ACGT")) > 1 for column in np.transpose(letters)) == 240
