import itertools

import numpy as np
import pytest

from coalkit.drawing.history_scales import SizeScale, TimeScale, lanes
from coalkit.drawing.tips import PLAIN
from tests.report.datings import made_dating


def numbered(count):
    return [f"Pop{each}" for each in range(count)]


@pytest.mark.parametrize("seed", range(5))
def test_demes_that_coexist_keep_apart(seed):
    result = made_dating(numbered(12), num_pulses=5, seed=seed)
    middles, breadth = lanes(result.demes, result.admixture, PLAIN)
    assert breadth == pytest.approx(14)
    for (one, here), (other, there) in itertools.combinations(zip(result.demes, middles, strict=True), 2):
        if min(one.start, other.start) > max(one.end, other.end):
            assert abs(here - there) > (0.99 if one.populations and other.populations else 0.39)


def test_an_unsampled_source_runs_on_the_side_of_its_destination():
    result = made_dating(numbered(8), num_pulses=6)
    middles, _ = lanes(result.demes, result.admixture, PLAIN)
    for source, destination in (pulse.demes for pulse in result.admixture):
        origin = middles[result.demes[source].parent]
        assert (middles[source] < origin) == (middles[destination] < origin)


@pytest.mark.parametrize(("youngest", "kind"), [(300, "linear"), (20, "square-root"), (0.1, "log")])
def test_the_time_axis_keeps_the_youngest_split_clear_of_the_present(youngest, kind):
    time = TimeScale.of([1000, youngest], 1200)
    assert time.kind == kind
    assert time.height([0, 1200]) == pytest.approx([0, 1])
    assert time.height(youngest) > 0.1
    assert np.diff(time.height(time.ticks(0.1))).min() >= 0.1


def test_widths_are_in_proportion_until_a_huge_size_would_make_hairlines():
    assert SizeScale.of([1e4, 3e4]).width(1.5e4) == pytest.approx(0.5)
    assert SizeScale.of([1e2, 1e8]).width(1e2) == pytest.approx(1 / 7)


@pytest.mark.parametrize("count", [2, 3, 6, 26, 100])
def test_all_text_is_on_the_page_and_no_names_overlap(count):
    result = made_dating(numbered(count), num_pulses=min(count - 2, 3), num_bands=1, ancient=[0])
    figure = result.figure()
    figure.draw_without_rendering()
    assert figure.get_tightbbox().min.min() >= 0
    assert (figure.get_tightbbox().max - figure.get_size_inches()).max() < 1e-9
    boxes = [
        each.get_window_extent() for each in figure.axes[0].texts if each.get_text() in result.populations
    ]
    assert len(boxes) == count
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
