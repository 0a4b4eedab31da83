import pytest

from coalkit import parse_newick
from coalkit.models.clade_names import CladeNames

TREE = parse_newick("((((A,B),(C,D)),E),(((F,G),H),(I,J)));")
NAMES = CladeNames(TREE, ["FGHIJ", "ABCD", "ABCDE", "AB"])


def test_large_clades_are_numbered_from_the_top_and_from_the_outside_in():
    numbered = {"".join(sorted(clade)): numeral for clade, numeral in NAMES.numerals.items()}
    assert numbered == {"ABCDE": "I", "ABCD": "II", "FGHIJ": "III"}


@pytest.mark.parametrize(
    ("group", "phrase"),
    [
        ("A", "A"),
        ("HGF", "F, G and H"),
        ("ABCD", "clade II"),
        ("ABCDJ", "clade II and J"),
        ("ABCDEFGHIJ", "all the tips"),
    ],
)
def test_a_group_is_named_by_its_fewest_clades(group, phrase):
    assert NAMES.of(group) == phrase


def test_a_large_clade_without_a_numeral_is_named_by_its_span():
    assert CladeNames(TREE, ()).of("FGHIJ") == "the clade that spans F and J"


def test_only_the_numerals_in_a_text_are_defined():
    assert NAMES.definitions("Clade III is admixed.") == [
        "Clade III is the 5 tips below the ancestor of F and J."
    ]
