"""A dated history in plain sentences."""

from collections.abc import Iterator, Sequence

from coalkit.analyses.date.notes import POOR_FIT
from coalkit.analyses.date.result import MOST_TOLD, Dating
from coalkit.analyses.wording import set_aside_sentence
from coalkit.formats.rounding import format_number
from coalkit.models.branch import WEAK_SUPPORT, format_support
from coalkit.models.clade_names import CladeNames, listed
from coalkit.models.dated_history import Interval, Migration, Populations
from coalkit.models.sample import lumped_labels
from coalkit.report.dating.words import format_p, migrant_copies, rounded, rounded_proportion, sides_of_splits
from coalkit.report.inference.text import count_of

MOST_OPEN = 3

_AGES = {
    "years": "{} years ago",
    "generations": "{} generations ago",
    "calibration": "at an age of {}",
    "relative": "at {} of the root's age",
}


def summary_points(result: Dating) -> dict[str, list[str]]:
    """The sentences under each heading that has any."""
    names = result.clade_names
    points = {
        "Labels": lumped_labels(result.samples),
        "Splits": list(_splits(result, names)),
        "Pulses": list(_pulses(result, names)),
        "Migration": list(_migration(result, names)),
        "Scale": list(_scale(result)),
        "Fit": list(_fit(result)),
        "Set aside": [set_aside_sentence(result.set_aside)] if result.set_aside else [],
    }
    return {heading: sentences for heading, sentences in points.items() if sentences}


def _when(result: Dating, age: float, interval: Interval) -> str:
    value, span = rounded(age, interval)
    return f"{_AGES[result.time_unit].format(value)} ({span})"


def _untold(events: Sequence[object], kind: str) -> list[str]:
    return [f"The table has all {len(events):,} {kind}."] * (len(events) > MOST_TOLD)


def _subject(tips: Populations, names: CladeNames) -> str:
    """A tip's own name keeps its case."""
    return tips[0] if len(tips) == 1 else f"The ancestor of {names.of(tips)}"


def _splits(result: Dating, names: CladeNames) -> Iterator[str]:
    sides = sides_of_splits(result)
    for split in result.splits[:MOST_TOLD]:
        one, other = sorted(sides[split.populations], key=len)
        is_unit = result.time_unit == "relative" and split is result.splits[0]
        when = "first, at the root" if is_unit else _when(result, split.age, split.interval)
        doubt = (
            f", if they are sisters (support {format_support(split.support or 0)})" if split.is_weak else ""
        )
        yield f"{_subject(one, names)} split from {names.ancestor(other)} {when}{doubt}."
    yield from _untold(result.splits, "splits")
    if weak := sum(each.is_weak for each in result.splits):
        yield (
            f"The tree has {count_of(weak, 'clade', 'clades')} with support under {WEAK_SUPPORT}. The "
            "intervals do not allow for another tree."
        )


def _pulses(result: Dating, names: CladeNames) -> Iterator[str]:
    for pulse in sorted(result.admixture, key=lambda each: -each.proportion)[:MOST_TOLD]:
        share, span = rounded_proportion(pulse)
        support = "" if pulse.support is None else f", with support {format_support(pulse.support)}"
        yield (
            f"{_subject(pulse.populations, names)} received {share} ({span}) from beside "
            f"{names.of(pulse.source)}, {_when(result, pulse.age, pulse.interval)}{support}."
        )
    yield from _untold(result.admixture, "pulses")


def _migration(result: Dating, names: CladeNames) -> Iterator[str]:
    exchanges: dict[frozenset[int], list[Migration]] = {}
    for flow in sorted(result.migration, key=lambda each: -each.support):
        exchanges.setdefault(frozenset(flow.demes), []).append(flow)
    for flows in list(exchanges.values())[:MOST_TOLD]:
        yield _exchange(result, names, flows)
    yield from _untold(list(exchanges), "exchanges")
    if not result.migration_was_tested:
        yield "Migration was not looked for, and the intervals do not allow for it."
    elif not exchanges:
        yield "No continuous migration was found."
    if pairs := [
        f"between {' and '.join(map(names.ancestor, each.between))} (support {format_support(each.support)})"
        for each in result.open_migration
    ]:
        rest = len(pairs) - MOST_OPEN
        named = [*pairs[:MOST_OPEN], *[f"for {count_of(rest, 'more pair', 'more pairs')}"] * (rest > 0)]
        yield f"Migration is not ruled out {listed(named)}. The intervals are widened for that."
    if exchanges:
        yield (
            "Migration is computed in steps of time; twice as many would move an age by at most "
            f"{format_number(max(100 * result.step_error, 0.1), 2)}%."
        )


def _exchange(result: Dating, names: CladeNames, flows: list[Migration]) -> str:
    first = flows[0]
    verb = "passed" if first.support >= WEAK_SUPPORT else "may have passed"
    arrivals = [
        f"{format_number(copies)} into {names.ancestor(flow.destination)}"
        for flow in flows
        if (copies := migrant_copies(result, flow)) is not None
    ]
    sentence = (
        f"Migrants {verb} between {names.ancestor(first.destination)} and {names.ancestor(first.source)} "
        f"(support {format_support(first.support)})."
    )
    return sentence + (f" Gene copies in each generation (2Nm): {listed(arrivals)}." if arrivals else "")


def _scale(result: Dating) -> Iterator[str]:
    scale = result.scale
    generation = f", with {scale.generation_time:g} years to a generation" if scale.generation_time else ""
    if result.time_unit == "relative":
        yield "Nothing sets the scale of time, so ages, sizes and rates are relative."
    elif scale.mutation_rate is not None:
        yield (
            f"Ages rest on {scale.mutation_rate:g} mutations a site and generation{generation}. The "
            "intervals "
            "take that as exact."
        )
    elif scale.has_generations:
        yield f"Ages rest on the calibration{generation}."
    else:
        yield "Ages are in the calibration's unit. Without --generation-time, sizes and rates are relative."
    if scale.diversity is not None:
        yield (
            f"The {scale.sites:,.0f} callable sites, from {scale.sites_source}, imply a diversity of "
            f"{format_number(scale.diversity)} a site."
        )


def _fit(result: Dating) -> Iterator[str]:
    fit, clock = result.fit, result.clock
    shape = "as given" if result.model_source == "given" else "as found in the data"
    if clock is not None:
        yield f"The tree, {shape}, was dated with the lengths of {result.num_blocks:,} gene trees."
        yield f"Rates differ among lineages by about {clock.spread:.0%}, and the intervals allow for that."
        if result.scale.mutation_rate is None:
            rate, span = rounded(clock.rate, clock.interval)
            yield f"The mean rate is {rate} ({span}) substitutions for each site and unit of the ages."
    if fit is None:
        return
    yield (
        f"The {'graph' if result.admixture else 'tree'}, {shape}, was dated with {result.num_snps:,} SNPs."
    )
    if result.least_minor_copies > 1:
        yield f"Alleles with fewer than {result.least_minor_copies} copies in a spectrum were not used."
    if fit.p_value is None:
        yield "There are too few independent blocks to test the fit."
    else:
        verdict = "does not fully explain" if fit.p_value < POOR_FIT else "explains"
        worst = f" It fits {' and '.join(fit.pairs[0].populations)} worst." * (len(fit.pairs) > 1)
        yield f"The history {verdict} the spectra ({format_p(fit.p_value)}).{worst}"
    if fit.widening >= 1.05:
        yield f"The departures from it widen the intervals by a factor of {fit.widening:.1f}."
