import numpy as np
import pytest

from coalkit import InputError, estimate_demography
from coalkit.analyses.demography.checks.divergence import predict_from_others
from coalkit.analyses.demography.inputs.loci import load_alignments, names_in
from coalkit.analyses.demography.inputs.sampling_times import find_ages
from coalkit.formats.alignments.alignment import Alignment
from coalkit.models.phylogram import Phylogram, reroot
from coalkit.phylogeny.dating import distances_from_likely_roots, root_by_dates
from coalkit.report.demography.files import result_files, summary_text
from harness.alignments import simulate
from tests.analyses.demography import twins


def estimate(alignment, **options):
    return estimate_demography(alignment, **{"seed": 1, "ess": 50, "chains": 2, "threads": 1} | options)


def viruses(seed=1, loci=1):
    rng = np.random.default_rng(seed)
    ages = np.linspace(0, 30, 36)
    alignments = [simulate(rng, 36, 2000 // loci, 10, ages=ages, rate=1e-3).alignment for _ in range(loci)]
    return alignments, dict(zip(alignments[0].names, (2020 - ages).tolist(), strict=True))


def random_tree(rng, tips):
    children = twins.draw_genealogy(rng, tips, [0.1, 0, 4, 0.5]).children
    return Phylogram(children, np.append(rng.exponential(size=2 * tips - 2), 0))


def paths(tree):
    """Whether each branch lies between the root and each tip."""
    below = np.eye(len(tree.length), len(tree.length) // 2 + 1)
    for node in tree.upwards():
        below[node] = below[tree.children[node]].sum(axis=0)
    return below.T


@pytest.mark.parametrize("tips", [3, 4, 11])
def test_predictions_are_those_of_the_whole_covariance_matrix(tips):
    rng = np.random.default_rng(tips)
    tree, values = random_tree(rng, tips), rng.normal(size=(tips, 2))
    # The root's value is unknown, which a vast variance says.
    precision = np.linalg.inv(paths(tree) * tree.length @ paths(tree).T + 1e7)
    predicted, variance = predict_from_others(tree, tree.length, values)
    assert values - predicted == pytest.approx(precision @ values / precision.diagonal()[:, None], abs=1e-5)
    assert variance + tree.length[:tips] == pytest.approx(1 / precision.diagonal(), rel=1e-5)


def test_distances_are_those_of_the_rerooted_trees():
    rng = np.random.default_rng(0)
    tree, ages = random_tree(rng, 7), rng.random(7)
    distances, rate = distances_from_likely_roots(tree, ages, 1000)
    best, best_rate = root_by_dates(tree, ages, None)
    assert [*distances[:, 0], rate] == pytest.approx([*paths(best) @ best.length, best_rate])
    for rooted in (reroot(tree, branch) for branch in range(12)):
        assert np.abs(distances.T - paths(rooted) @ rooted.length).max(axis=1).min() < 1e-9


@pytest.mark.parametrize(
    ("case", "name", "truth"), [("early", "s10_2001.45", 2019.45), ("late", "s39_2019.00", 1990)]
)
def test_a_mistyped_date_is_named_and_does_not_move_the_rate(shared_cases, case, name, truth):
    result = estimate(shared_cases / "mistyped-date" / f"{case}.fa")
    (tip,) = result.misdated
    assert (tip.name, tip.left_out, len(result.names)) == (name, False, 40)
    assert tip.interval[0] < truth < tip.interval[1]
    assert result.parameters["clock_rate"].median == pytest.approx(1e-3, rel=0.12)
    assert name in result.warnings[0]


@pytest.mark.parametrize("loci", [1, 2])
@pytest.mark.parametrize("are_ages", [False, True])
def test_several_wrong_dates_are_found_and_do_not_set_the_present(loci, are_ages):
    alignments, truth = viruses(loci=loci)
    dates = truth | {"s3": 1917.0, "s20": 2091.0, "s10": 1980.0}
    if are_ages:
        truth, dates = ({name: 2100 - date for name, date in each.items()} for each in (truth, dates))
    result = estimate(alignments, dates=dates, date_format="age" if are_ages else None)
    assert {tip.name: tip.given for tip in result.misdated} == pytest.approx(
        {name: dates[name] for name in ("s3", "s10", "s20")}
    )
    assert all(tip.interval[0] < truth[tip.name] < tip.interval[1] for tip in result.misdated)
    assert (result.dates.earliest, result.dates.latest, result.dates.partial) == pytest.approx(
        (truth["s35"], truth["s0"], 0)
    )
    assert result.parameters["clock_rate"].median == pytest.approx(1e-3, rel=0.25)


def test_clean_dates_give_the_result_that_they_would_unchecked():
    alignments, dates = viruses()
    checked, unchecked = (
        estimate(alignments, dates=dates, skip_checks=skipped) for skipped in ([], ["dates"])
    )
    assert (checked.misdated, checked.parameters) == ([], unchecked.parameters)
    (line,) = checked.root_to_tip
    assert [line.slope, line.intercept] == pytest.approx(np.polyfit(line.dates, line.divergences, 1))
    assert line.r_squared == pytest.approx(np.corrcoef(line.dates, line.divergences)[0, 1] ** 2)
    assert estimate(alignments, dates=dates | {"s3": 1990}, skip_checks=["dates"]).misdated == []


def test_a_sequence_that_no_date_explains_is_left_out_and_shown_in_the_report():
    (alignment,), dates = viruses()
    # It is truly the latest by far, but is said to be older than the others.
    kept = [0, *range(20, 36)]
    names = ("<b>$x$", *alignment.names[20:])
    result = estimate(Alignment(names, alignment.letters[kept]), dates=dates | {names[0]: 1970})
    assert [(tip.name, tip.left_out) for tip in result.misdated] == [(names[0], True)]
    assert result.names == names[1:]
    assert "not trusted: '<b>$x$'" in summary_text(result)
    files = result_files(result)
    assert "Root-to-tip divergence" in files["report.html"]
    assert "<b>" not in files["report.html"]
    assert str(files["root_to_tip.tsv"]).splitlines()[1].split("\t")[1:3] == [names[0], "1970"]


def test_a_given_rate_shows_a_wrong_date_where_the_dates_set_no_clock():
    ages = np.linspace(0, 0.1, 20)
    alignment = simulate(np.random.default_rng(1), 20, 3000, 1, ages=ages, rate=1e-3).alignment
    dates = dict(zip(alignment.names, 2021 - ages, strict=True)) | {"s4": 2001}
    assert [tip.name for tip in estimate(alignment, dates=dates, clock_rate=1e-3).misdated] == ["s4"]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_lone_date_that_sets_the_rate_is_named_unless_the_others_confirm_it():
    def doubts(span, **options):
        ages = np.append(np.linspace(0, span, 24), 60)
        alignment = simulate(np.random.default_rng(1), 25, 4000, 5, ages=ages, rate=1e-3).alignment
        result = estimate(alignment, dates=dict(zip(alignment.names, 2021 - ages, strict=True)), **options)
        return ["'s24'" in warning for warning in result.warnings if "rests mostly" in warning]

    assert [doubts(0), doubts(0.1), doubts(0.1, clock_rate=1e-3), doubts(20)] == [[True], [True], [], []]


def test_ages_that_are_given_as_dates_are_refused():
    alignments, dates = viruses()
    with pytest.raises(InputError, match="count the other way"):
        estimate(alignments, dates={name: 2020 - date for name, date in dates.items()})


def test_the_ways_of_writing_the_same_dates_agree(shared_cases):
    def ages(alignment, table=None):
        names = names_in(load_alignments(shared_cases / alignment, None, ()))
        return list(find_ages(names, table and shared_cases / table, None, None, True)[1].values())

    assert (
        ages("dates-in-names/iso.fa") == ages("dates-in-names/dmy.fa") == ages("dates-in-names/unpadded.fa")
    )
    for table in ("calBP", "cal_BP"):
        assert ages("calbp-forwards/anc.fa", f"calbp-forwards/{table}.tsv")[-1] == (1756, 1756)
    assert np.ptp(ages("date-range/anc.fa", "date-range/range.tsv")[0]) == pytest.approx(181 / 365)
    with pytest.raises(InputError, match="two dates"):
        ages("dates-in-names/two_dates.fa")


def test_every_date_may_be_a_range(tmp_path):
    alignments, dates = viruses()
    (tmp_path / "dates").write_text(
        "".join(f"{name}\t[{date - 1}:{date + 1}]\n" for name, date in dates.items())
    )
    result = estimate(alignments, dates=tmp_path / "dates")
    assert (result.dates.partial, result.dates.latest, result.misdated) == (36, 2021, [])
    assert result.parameters["clock_rate"].median == pytest.approx(1e-3, rel=0.25)
