import csv
import dataclasses
import io
import json
from html import escape
from xml.etree import ElementTree

import demes
import dendropy
import pytest

import coalkit
from coalkit.analyses.date.result import Scale
from coalkit.models.dated_history import Size
from coalkit.report.dating.files import dating_files
from coalkit.report.dating.tables import dating_tables
from coalkit.report.dating.text import summary_text
from coalkit.report.dating.words import rounded
from tests.report.datings import made_dating
from tests.report.results import AWKWARD_NAMES

UNSCALED = {"time_unit": "relative", "scale": Scale()}


@pytest.fixture(scope="module")
def awkward():
    result = made_dating(AWKWARD_NAMES, num_pulses=1, num_bands=1, ancient=[2])
    return result, dating_files(result)


def rows(table):
    return list(csv.DictReader(io.StringIO(str(table)), delimiter="\t"))


@pytest.mark.parametrize(
    ("value", "interval", "shown"),
    [
        (120877, (36787, 338679), ("120,000", "37,000 to 340,000")),
        (22023, (21066, 23023), ("22,000", "21,100 to 23,000")),
        (0.50123, (0.49871, 0.50374), ("0.5012", "0.4987 to 0.5037")),
        (3.14e-5, (0, 9.87e-5), ("3.1e-05", "0 to 9.9e-05")),
        (51234, (51234, 51234.000001), ("51,234", "fixed")),
    ],
)
def test_digits_suit_the_interval(value, interval, shown):
    assert rounded(value, interval) == shown


def test_sentences_tell_the_history():
    result = made_dating("AB", num_pulses=1, num_bands=1)
    text = summary_text(result)
    into_a = next(each for each in result.migration if each.destination == ("A",))
    assert "A split from B 100,000 years ago (80,000 to 130,000)." in text
    assert "received 30% (20% to 40%) from beside" in text
    assert f"{2 * result.sizes[0].size * into_a.rate:.2g} into A" in text
    assert "at most 1.2%" in text and "a diversity of 0.0005 a site" in text
    assert text.splitlines()[-1] == result.newick


def test_sentences_tell_what_is_in_doubt():
    result = made_dating("ABCD")
    poor = dataclasses.replace(result, fit=dataclasses.replace(result.fit, p_value=1e-4))
    assert "Migration is not ruled out between" in summary_text(result)
    assert "does not fully explain the spectra (p = 0.0001). It fits A and B worst." in summary_text(poor)
    assert "was not looked for" in summary_text(dataclasses.replace(result, migration_was_tested=False))


def test_a_tip_of_one_copy_has_no_size_and_no_count_of_migrants():
    result = made_dating("AB", num_bands=1)
    result = dataclasses.replace(result, sizes=(Size(("A",), None, None), *result.sizes[1:]))
    assert "into A" not in summary_text(result)
    assert rows(dating_tables(result)["sizes.tsv"])[0]["size"] == "NA"
    assert "Size unknown" in result._repr_svg_()


def test_many_populations_print_briefly_and_each_clade_has_its_own_name():
    result = made_dating([f"Population_{each}" for each in range(100)], num_pulses=5, num_bands=8)
    *lines, _newick = summary_text(result).splitlines()
    assert len(lines) < 140 and max(map(len, lines)) < 300
    assert len({result.clade_names.of(each.populations) for each in result.sizes}) == 199


def test_relative_sizes_and_rates_say_so_and_give_no_demes_model(tmp_path, caplog):
    result = made_dating("ABC", num_bands=1, **UNSCALED)
    with caplog.at_level("INFO", "coalkit"):
        coalkit.write_dating(result, tmp_path)
    assert "Relative sizes" in summary_text(result) and "relative rate" in summary_text(result)
    assert "relative_size" in rows((tmp_path / "epochs.tsv").read_text())[0]
    assert "relative_rate" in rows((tmp_path / "migration.tsv").read_text())[0]
    assert "demes.yaml" not in json.loads((tmp_path / "result.json").read_text())["output_files"]
    assert "only relative; give --mutation-rate" in caplog.text
    assert "demes.yaml is not written" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_tables_hold_the_result(awkward):
    result, files = awkward
    ages = [float(row["age"]) for row in rows(files["splits.tsv"])]
    assert ages == pytest.approx([each.age for each in result.splits])
    assert len(rows(files["epochs.tsv"])) == sum(len(each.epochs) for each in result.demes)
    assert [row["rate"] for row in rows(files["migration.tsv"])] == ["0.0002", "5e-05"]
    assert rows(files["admixture.tsv"])[0]["proportion_high"] == "0.4"
    assert len(rows(files["fit.tsv"])) == len(result.fit.pairs)


def test_names_stay_text(awkward):
    _, files = awkward
    drawn = {each.text for each in ElementTree.fromstring(files["history.svg"]).iterfind(".//{*}text")}
    described = " ".join(f"{each.name} {each.description}" for each in demes.loads(files["demes.yaml"]).demes)
    assert drawn >= set(AWKWARD_NAMES)
    assert all(name in described for name in AWKWARD_NAMES)
    assert set(coalkit.parse_newick(files["tree.tre"]).leaf_names()) == set(AWKWARD_NAMES)
    assert escape(AWKWARD_NAMES[2]) in files["spectra.svg"]
    assert "<script" not in files["report.html"] and "&lt;script" in files["report.html"]
    assert "\n'=1+1\t" in str(files["sizes.tsv"])


def test_another_program_reads_the_intervals_on_their_own_splits(awkward):
    result, files = awkward
    tree = dendropy.Tree.get(data=files["tree_with_intervals.nexus"], schema="nexus")
    found = {
        frozenset(leaf.taxon.label for leaf in node.leaf_iter()): node.annotations.get_value("age_95%")
        for node in tree.internal_nodes()
    }
    for split in result.splits:
        assert list(map(float, found[frozenset(split.populations)])) == pytest.approx(split.interval)


def test_a_weak_clade_is_not_dated_as_if_it_were_sure():
    result = made_dating("ABC")
    root, inner = result.splits
    result = dataclasses.replace(result, splits=(root, dataclasses.replace(inner, support=0.42)))
    assert "if they are sisters (support 0.42)." in summary_text(result)
    assert [each["support"] for each in rows(dating_tables(result)["splits.tsv"])] == ["NA", "0.42"]
    assert ">0.42<" in result._repr_svg_()
