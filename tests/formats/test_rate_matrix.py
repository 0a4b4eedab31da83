import contextlib
import gzip

import numpy as np
import pytest
from pytest import approx

from coalkit import InputError, LimitError
from coalkit.formats.tables.rate_matrix import read_rate_matrix

RATES = np.array([[-0.9, 0.3, 0.6], [0.2, -1.7, 1.5], [0.24, 0.9, -1.14]])
FREQUENCIES = np.array([0.2, 0.3, 0.5])
BARE = "-0.9 0.3 0.6\n0.2 -1.7 1.5\n0.24 0.9 -1.14\n"


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "my rates.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_rate_matrix(path)

    return read


@pytest.mark.parametrize(
    "content",
    [
        BARE,
        gzip.compress(BARE.encode(), mtime=0),
        "\ufeff" + BARE.replace("\n", " \r\n\r\n"),
        "Rates of 2020\n# a comment\n3\n" + BARE + "Fitted to our own data\n",
        BARE.replace(" ", ";").replace(".", ","),
        BARE.replace("-", "\N{MINUS SIGN}"),
        "A C G\n" + BARE,
        BARE + "0.2 0.3 0.5\n",
        "0.2 0.3 0.5\n" + BARE,
        "- 0.3 0.6\n0.2 * 1.5\n0.24 0.9 0\n",
        ",A,C,G\nA,-0.9,0.3,0.6\nC,0.2,-1.7,1.5\nG,0.24,0.9,-1.14\n",
        ",g,a,c\nA,0.6,-0.9,0.3\nC,1.5,0.2,-1.7\nG,-1.14,0.24,0.9\n",
        "from\tfreq\tA\tC\tG\nA\t.2\t-.9\t.3\t.6\nC\t.3\t.2\t-1.7\t1.5\nG\t.5\t.24\t.9\t-1.14\n",
        "A C G\nA -0.9 0.3 0.6\nC 0.2 -1.7 1.5\nG 0.24 0.9 -1.14\npi 0.2 0.3 0.5\n",
        "A,C,G,from,note\n-0.9,0.3,0.6,A,slow\n0.2,-1.7,1.5,C,fast\n0.24,0.9,-1.14,G,mid\n",
        "0 1 2\n0 -0.9 0.3 0.6\n1 0.2 -1.7 1.5\n2 0.24 0.9 -1.14\n",
        ",0,1,2\n0,-0.9,0.3,0.6\n1,0.2,-1.7,1.5\n2,0.24,0.9,-1.14\n",
    ],
)
def test_square_tables_keep_their_scale(read, content):
    matrix = read(content)
    assert matrix.rates == approx(RATES)
    assert matrix.frequencies == approx(FREQUENCIES)


@pytest.mark.parametrize(
    "content",
    [
        "1\n1.2 3\n\n0.2 0.3 0.5\n",
        "A title\n10\n12 30\n0.2 0.3\n0.5\n\n A C G\nNotes, from 2001\n1 2 3\n",
        "0 1 1.2\n1 0 3\n1.2 3 0\n0.2 0.3 0.5\n",
    ],
)
def test_exchangeabilities_are_scaled_to_one_substitution(read, content):
    assert read(content).rates == approx(RATES / -(FREQUENCIES @ np.diag(RATES)))


@pytest.mark.parametrize("diagonal", ["0", "-"])
def test_a_symmetric_first_row_is_not_a_header(read, diagonal):
    matrix = read("x 1 2\n1 x 3\n2 3 x\n".replace("x", diagonal))
    assert matrix.rates.tolist() == [[-3, 1, 2], [1, -4, 3], [2, 3, -5]]


@pytest.mark.parametrize("seed", range(8))
def test_rounded_random_matrices_survive(read, seed):
    generator = np.random.default_rng(seed)
    states = int(generator.integers(2, 21))
    exchange, frequencies = generator.exponential(size=(states, states)), generator.dirichlet([5] * states)
    rates = (exchange + exchange.T) * frequencies
    rates -= np.diag(rates.sum(axis=1))
    matrix = read("\n".join(" ".join(f"{rate:.4f}" for rate in row) for row in rates))
    assert matrix.rates == approx(rates, abs=1e-3)
    assert matrix.frequencies == approx(frequencies, abs=1e-3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows of numbers"),
        ("(A:1,B:1);\n", "no rows of numbers"),
        (BARE[: BARE.rindex("0.24")], "2 rows of 3"),
        (BARE.replace(" 1.5", ""), "line 2: this row has 2 fields"),
        (BARE.replace("1.5", "1.5x"), "line 2: '1.5x' is not a number"),
        ("A -1 0.5 #N/A\nC 0.5 -1 0.5\nG 0.5 0.5 -1\n", "line 1: '#N/A' is not a number"),
        (BARE.replace("0.2 ", "O.2 "), "line 2: 'O.2' is not a number"),
        (BARE.replace("1.5", "-1.5"), "line 2: .* negative"),
        (BARE.replace("-1.7", "-2.7"), "line 2: this row does not sum to 0"),
        ("0.9 0.1\n0.1 0.9\n", "not probabilities"),
        ("-0.9 0.2 0.24\n0.3 -1.7 0.9\n0.6 1.5 -1.14\n", "transpose"),
        ("0 2 1\n1 0 2\n2 1 0\n", "not reversible"),
        ("0 1 0\n1 0 0\n0 0 0\n", "cannot be reached"),
        (BARE + "0.5 0.3 0.2\n", "frequencies are not those"),
        ("1\n1.2 3\n1 2 3\n", "frequencies"),
    ],
)
def test_bad_matrices(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_too_many_states(read):
    with pytest.raises(LimitError, match="65 states"):
        read("\n".join(" ".join("1" if row != column else "0" for column in range(65)) for row in range(65)))


def test_damaged_files_are_refused_or_give_a_valid_matrix(read):
    generator = np.random.default_rng(1)
    pieces = ["\n", " ", ",", "-", "0", "1", "A", "1e308", "1e-320", "nan", '"', ""]
    accepted = 0
    for _ in range(1500):
        text = list([BARE, "1\n1.2 3\n0.2 0.3 0.5\n", ",A,B\nA,-1,1\nB,2,-2\n"][generator.integers(3)])
        for position in generator.integers(len(text), size=generator.integers(1, 5)):
            text[position] = pieces[generator.integers(len(pieces))]
        with contextlib.suppress(InputError):
            rates, frequencies = read("".join(text))
            accepted += 1
            assert np.all(frequencies > 0) and frequencies.sum() == approx(1)
            assert frequencies @ rates / np.abs(rates).max() == approx(0, abs=1e-9)
    assert accepted > 20
