"""The expected length of the branches that have an odd number of descendants in a sample of two populations.

A mutation there flips the parity of the sample's derived copies, and those lengths for all sizes of sample
give the folded spectrum by a linear map. Each population's lineages are carried back alone until they can
meet the other's. From there to the root, the expected length is carried forward, and pairs share that work.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.evidence.spectra.states import (
    FIRST,
    SECOND,
    Links,
    Space,
    drift_links,
    meeting,
    move_links,
    states,
)
from coalkit.evidence.spectra.timeline import Timeline, Transition
from coalkit.models.population_graph import NONE
from coalkit.runtime.compilation.jit import kernel, unsigned_indices

MOST_KEPT_BYTES = 2**29
"""Of the work that pairs share. Past this it is dropped, and done again where it is needed."""


class Tangents(NamedTuple):
    values: Floats
    """The last axis holds a value, and then its derivatives."""
    columns: dict[int, int]
    """The place of each parameter along that axis."""


class Places(NamedTuple):
    """Where lineages can be."""

    stretches: tuple[int, ...]
    space: Space


class Engine:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline, self._copies = timeline, timeline.most // 2
        self._futures = timeline.futures()
        self._alone: dict[int, list[Tangents]] = {}
        self._paths: dict[int, list[Places]] = {}
        self._above: dict[Places, Tangents] = {}
        self._kept_bytes = 0

    def odd_lengths(self, first: int, second: int) -> Tangents:
        """By the number of copies from each population. It means nothing where their sum is odd."""
        places, passed = self._meeting(first, second)
        one, other = self._carried_back(first, passed[0]), self._carried_back(second, passed[1])
        above = self._carried_forward(places)
        columns = dict(above.columns)
        slots = _slots(columns, one.columns), _slots(columns, other.columns)
        index = meeting(*map(places.space.owners.count, (FIRST, SECOND)), self._copies)
        values = _contract(one.values, other.values, above.values, index, *slots, 1 + len(columns))
        return Tangents(values, columns)

    def cost(self, pairs: Iterable[tuple[int, int]]) -> float:
        """The number of states that these pairs would pass through, roughly."""
        seen: set[Places] = set()
        for pair in pairs:
            places: Places | None = self._meeting(*pair)[0]
            while places is not None and places not in seen:
                seen.add(places)
                places = self._after(places)
        return sum(each.space.rough_size() for each in seen)

    def _meeting(self, *tips: int) -> tuple[Places, list[int]]:
        """Where the lineages are at the first event that can involve both, and the events each has passed."""
        shared = self._futures[tips[0]] & self._futures[tips[1]]
        passed = [(self._futures[tip] & (shared & -shared) - 1).bit_count() for tip in tips]
        one, other = (self._path(tip, count).stretches for tip, count in zip(tips, passed, strict=True))
        return Places(one + other, Space((FIRST,) * len(one) + (SECOND,) * len(other), self._copies)), passed

    def _path(self, tip: int, passed: int) -> Places:
        path = self._paths.setdefault(tip, [Places((tip,), Space((FIRST,), self._copies))])
        while len(path) <= passed and (after := self._after(path[-1])):
            path.append(after)
        return path[passed]

    def _carried_back(self, tip: int, passed: int) -> Tangents:
        """The chance of each state, and the length so far, shaped (states + 1, copies sampled + 1,
        columns)."""
        if tip not in self._alone:
            self._alone[tip] = [Tangents(np.eye(self._copies + 2, self._copies + 1)[:, :, None].copy(), {})]
        carried = self._alone[tip]
        while len(carried) <= passed:
            now = carried[-1]
            for links, transition in self._steps(self._paths[tip][len(carried) - 1]):
                now = _apply(now, transition, links.below, links.above, links.entries, links.num_above)
            carried.append(now)
        return carried[passed]

    def _carried_forward(self, places: Places) -> Tangents:
        """The length still to come from each state, and then 1, shaped (states + 1, 1, columns)."""
        path = [places]
        while path[-1] not in self._above and (after := self._after(path[-1])):
            path.append(after)
        if path[-1] in self._above:
            now = self._above[path.pop()]
        else:
            now = Tangents(np.append(np.zeros(len(states(path[-1].space))), 1.0).reshape(-1, 1, 1), {})
        for each in reversed(path):
            for links, transition in reversed(self._steps(each)):
                now = _apply(now, transition, links.above, links.below, links.entries, links.num_below)
            self._keep(each, now)
        return now

    def _keep(self, places: Places, found: Tangents) -> None:
        if self._kept_bytes > MOST_KEPT_BYTES:
            self._above, self._kept_bytes = {}, 0
        self._above[places] = found
        self._kept_bytes += found.values.nbytes

    def _next_event(self, places: Places) -> int | None:
        if places.stretches[0] not in self._timeline.next_event:
            return None
        return min(map(self._timeline.next_event.__getitem__, places.stretches))

    def _move(self, places: Places, number: int) -> tuple[int, int, bool] | None:
        """As `move_links` takes it; None if the counts stay as they are."""
        event, held = self._timeline.events[number], places.stretches
        is_join = event.origin_after == NONE
        if event.origin not in held or (is_join and event.target not in held):
            return None
        return held.index(event.origin), (*held, event.target).index(event.target), is_join

    def _after(self, places: Places) -> Places | None:
        """Past the next event; None in the root's last stretch."""
        if (number := self._next_event(places)) is None:
            return None
        event = self._timeline.events[number]
        if (move := self._move(places, number)) is None:
            stretches = (event.target_after if each in event[:2] else each for each in places.stretches)
            return Places(tuple(stretches), places.space)
        held = list(places.stretches)
        held[move[1] : move[1] + 1] = [event.target_after]
        held[move[0] : move[0] + 1] = [] if move[2] else [event.origin_after]
        return Places(tuple(held), places.space.after_move(*move))

    def _steps(self, places: Places) -> list[tuple[Links, Transition]]:
        """Up to and through the next event."""
        timeline, number = self._timeline, self._next_event(places)
        steps = [
            (drift_links(places.space, axis), timeline.drift(stretch))
            for axis, stretch in enumerate(places.stretches)
            if timeline.next_event.get(stretch) == number and not timeline.is_instant(stretch)
        ]
        if number is not None and (move := self._move(places, number)):
            steps.append((move_links(places.space, *move), timeline.move(number)))
        return steps


def _slots(columns: dict[int, int], parameters: Iterable[int]) -> Integers:
    """The places of a value and of these derivatives. `columns` gains any that it lacks."""
    return np.array([0, *(columns.setdefault(each, len(columns) + 1) for each in parameters)])


def _apply(
    given: Tangents,
    transition: Transition,
    sources: Integers,
    targets: Integers,
    entries: Integers,
    size: int,
) -> Tangents:
    columns = dict(given.columns)
    slots = _slots(columns, transition.parameters)
    values = np.zeros((size, given.values.shape[1], 1 + len(columns)))
    _multiply(values, given.values, sources, targets, entries, transition.table, slots)
    return Tangents(values, columns)


@kernel
@unsigned_indices
def _multiply(
    product: Floats,
    given: Floats,
    sources: Integers,
    targets: Integers,
    entries: Integers,
    table: Floats,
    slots: Integers,
) -> None:
    for link in range(len(sources)):
        source, target, row = sources[link], targets[link], entries[link]
        factor = table[row, 0]
        for sample in range(given.shape[1]):
            # Most states have the wrong parity, or more lineages than were sampled.
            value = given[source, sample, 0]
            if value != 0:
                for column in range(given.shape[2]):
                    product[target, sample, column] += factor * given[source, sample, column]
                for column in range(1, len(slots)):
                    product[target, sample, slots[column]] += table[row, column] * value


@kernel
@unsigned_indices
def _contract(
    one: Floats,
    other: Floats,
    above: Floats,
    index: Integers,
    one_slots: Integers,
    other_slots: Integers,
    width: int,
) -> Floats:
    size = one.shape[1]
    lengths, partial = np.zeros((size, size, width)), np.zeros((size, width))
    for state in range(len(index)):
        partial[:] = 0
        for partner in range(index.shape[1]):
            joint = index[state, partner]
            if joint >= 0:
                for second in range(size):
                    chance = other[partner, second, 0]
                    if chance != 0:
                        for column in range(above.shape[2]):
                            partial[second, column] += chance * above[joint, 0, column]
                        for column in range(1, len(other_slots)):
                            slope = other[partner, second, column]
                            partial[second, other_slots[column]] += slope * above[joint, 0, 0]
        for first in range(size):
            chance = one[state, first, 0]
            if chance != 0:
                for second in range(first % 2, size, 2):
                    for column in range(width):
                        lengths[first, second, column] += chance * partial[second, column]
                    for column in range(1, len(one_slots)):
                        lengths[first, second, one_slots[column]] += (
                            one[state, first, column] * partial[second, 0]
                        )
    for first in range(size):
        for second in range(first % 2, size, 2):
            for column in range(len(one_slots)):
                lengths[first, second, one_slots[column]] += one[-1, first, column]
            for column in range(len(other_slots)):
                lengths[first, second, other_slots[column]] += other[-1, second, column]
    return lengths
