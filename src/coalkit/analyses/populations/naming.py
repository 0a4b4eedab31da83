"""Names the groups, sets them beside the labels, and says what was found."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from coalkit.analyses.populations.result import Group, PlacedSample
from coalkit.data.checks.structure.axes import differ_clearly
from coalkit.data.checks.structure.clines import find_chained
from coalkit.data.checks.structure.groups import FEWEST_IN_ADMIXED, UNPLACED, Grouping
from coalkit.data.checks.structure.leanings import group_distances
from coalkit.data.checks.survey import Survey
from coalkit.errors import some_of
from coalkit.formats.names import fold_name
from coalkit.models.clade_names import listed

Names = tuple[str, ...]


def name_groups(grouping: Grouping, labels: Sequence[str | None]) -> list[str]:
    """Each takes its commonest label. Groups that would share a name are numbered, from the largest."""
    stems = [
        Counter(itertools.compress(labels, grouping.group == number)).most_common(1)[0][0]
        or ("cline" if is_cline else "group")
        for number, is_cline in enumerate(grouping.is_cline)
    ]
    names, taken = [], {fold_name(label) for label in labels if label}
    for stem in stems:
        numbered = (f"{stem}_{number}" for number in itertools.count(1))
        is_plain = stem in labels and stems.count(stem) == 1
        names.append(stem if is_plain else next(name for name in numbered if fold_name(name) not in taken))
        taken.add(fold_name(names[-1]))
    return names


def describe_groups(
    survey: Survey, grouping: Grouping, names: list[str], samples: Sequence[PlacedSample]
) -> tuple[Group, ...]:
    f2, fst = group_distances(survey.regrouped(np.where(grouping.is_core, grouping.group, UNPLACED)))
    np.fill_diagonal(fst, np.inf)
    kinds = list(zip(grouping.is_cline.tolist(), find_chained(f2).tolist(), strict=True))
    groups = []
    for number, name in enumerate(names):
        members = [each for each in samples if each.population == name]
        labels, other = Counter(each.label for each in members if each.label), fst[number].argmin()
        nearest = (names[other], round(float(fst[number, other]), 4)) if len(names) > 1 else (None, None)
        groups.append(Group(name, len(members), *kinds[number], dict(labels.most_common()), *nearest))
    return tuple(groups)


def compare_labels(
    survey: Survey, grouping: Grouping, groups: Sequence[Group], labels: Sequence[str | None]
) -> tuple[dict[str, Names], tuple[Names, ...], set[Names]]:
    """The labels that hold several groups, the sets of labels that share one, and which of those sets differ.

    They may, since to test a given difference takes far fewer SNPs than to find it.
    """
    homes = defaultdict[str, Counter[str]](Counter)
    for group in groups:
        for label, count in group.labels.items():
            homes[label][group.name] = count
    merged, differing = [], set()
    for number, group in enumerate(groups):
        at_home = tuple(label for label, count in group.labels.items() if 2 * count > homes[label].total())
        if len(at_home) < 2:
            continue
        merged.append(at_home)
        core = np.flatnonzero(grouping.is_core & (grouping.group == number))
        sides = (np.array(labels)[core] == label for label in at_home)
        if any(differ_clearly(survey, core[side], core[~side], len(at_home)) for side in sides):
            differing.add(at_home)
    split = {label: tuple(dict(own.most_common())) for label, own in homes.items() if len(own) > 1}
    return split, tuple(merged), differing


def sentences(
    groups: Sequence[Group],
    samples: Sequence[PlacedSample],
    split: dict[str, Names],
    merged: Sequence[Names],
    differing: set[Names],
) -> Iterator[str]:
    if uniform := [f"{each.name} ({each.size:,})" for each in groups if not each.is_cline]:
        counted = "one group" if len(uniform) == 1 else f"{len(uniform):,} groups"
        yield f"Found {counted} that the data cannot tell from randomly mating: {listed(uniform)}."
    if chained := [each.name for each in groups if each.is_chained]:
        yield f"{listed(chained)} stand apart, but each lies between its neighbours, as along a cline."
    for each in groups:
        if each.is_cline:
            yield f"{each.name} is a cline: its {each.size:,} samples change gradually, with no gap."
    of_name = {each.name: each for each in groups}
    for label, names in split.items():
        parts = [f"{name} ({of_name[name].labels[label]:,})" for name in names]
        yield f"The label {label} holds several groups: {listed(parts)}."
    for labels in merged:
        but = ", though they differ on average" if labels in differing else ""
        yield f"The labels {listed(labels)} are one group: their samples cannot be told apart{but}."
    yield from _unplaced([each for each in samples if each.population is None])


def _unplaced(samples: Sequence[PlacedSample]) -> Iterator[str]:
    by_ends = defaultdict(list)
    for each in samples:
        by_ends[tuple(sorted(each.between))].append(each)
    for ends, own in sorted(by_ends.items(), reverse=True):
        names = some_of([each.name for each in own])
        if not ends:
            yield f"Left unplaced, as unlike any group or with too few calls: {names}."
            continue
        shares = [abs((each.between[0] != ends[0]) - (each.share or 0)) for each in own]
        span = " to ".join(dict.fromkeys(f"{each:.0%}" for each in (min(shares), max(shares))))
        what = "hybrids or a cline" if len(own) >= FEWEST_IN_ADMIXED else "intermediate"
        where = f"between {ends[0]} and {ends[1]} ({span} of the way to the second)"
        yield f"Left unplaced, as {what} {where}: {names}."
