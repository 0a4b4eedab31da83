"""Maps from samples to populations: two columns, a panel with a header, or ASTRAL's two forms."""

import logging
import re
from collections.abc import Iterable
from typing import NamedTuple

from coalkit.errors import InputError
from coalkit.formats.names import fold_name
from coalkit.formats.table import Row, read_lines, read_rows
from coalkit.formats.text import FilePath

MAX_TITLE_ROWS = 10

# Column titles, best first, without case, spaces or punctuation, and without a final "id", "name" or "s".
_SAMPLE_TITLES = ("sample", "individual", "iid", "ind", "indiv", "leaf", "tip", "haplotype", "specimen")
_SAMPLE_TITLES += ("sequence", "strain", "accession", "id", "name", "label", "taxon")
_POPULATION_TITLES = ("pop", "population", "species", "group", "cluster", "clade", "deme", "taxon", "breed")
_SEXES = {"m", "f", "u", "male", "female", "unknown"}
_ASTRAL_LINE = re.compile(r"([^:,;\t]++):([^:;]*+)")


class _Entry(NamedTuple):
    line: int
    sample: str
    population: str


def read_populations(path: FilePath, samples: Iterable[str] | None = None) -> dict[str, str]:
    """Map each sample in the file to its population, in the file's order and spelling.

    `samples` are names that the caller expects. They settle which column holds the samples, and
    which rows are titles. Look names up in the result with `match_names`.
    """
    known = {fold_name(name) for name in samples or ()}
    rows = list(read_rows(path))
    if not rows:
        raise InputError("the file is empty; give a sample and its population on each line", path)
    entries = _astral_lists(path, rows, known) or _astral_counts(rows, known) or _table(path, rows, known)
    return _as_mapping(entries, path)


def _count_known(names: Iterable[str], known: set[str]) -> int:
    return len(known.intersection(map(fold_name, names)))


def _beats_first_column(entries: list[_Entry], rows: list[Row], known: set[str]) -> bool:
    first_column = (row.fields[0] for row in rows)
    return _count_known((entry.sample for entry in entries), known) >= _count_known(first_column, known)


def _astral_lists(path: FilePath, rows: list[Row], known: set[str]) -> list[_Entry]:
    """Lines such as `species:a,b`, perhaps below a title."""
    entries: list[_Entry] = []
    for position, (line, text) in enumerate(read_lines(path)):
        if found := _ASTRAL_LINE.fullmatch(text):
            names = [name.strip() for name in found[2].split(",") if name.strip()]
            entries += [_Entry(line, name, found[1].strip()) for name in names]
        elif entries or position >= MAX_TITLE_ROWS:
            return []
    # Without known samples, `run:1 YRI` is more likely two columns than a name with a space.
    spaced = all(len(entry.sample.split()) > 1 for entry in entries)
    if spaced and not _count_known((entry.sample for entry in entries), known):
        return []
    return entries if _beats_first_column(entries, rows, known) else []


def _astral_counts(rows: list[Row], known: set[str]) -> list[_Entry]:
    """Lines such as `species 2 a b`."""
    if not all(len(fields) > 2 and fields[1] == str(len(fields) - 2) for _, fields in rows):
        return []
    entries = [_Entry(line, name, fields[0]) for line, fields in rows for name in fields[2:]]
    return entries if _beats_first_column(entries, rows, known) else []


def _table(path: FilePath, rows: list[Row], known: set[str]) -> list[_Entry]:
    sample = population = None
    for position, row in enumerate(rows[:MAX_TITLE_ROWS]):
        if _count_known(row.fields, known):
            break
        titled_sample = _titled(row.fields, _SAMPLE_TITLES, None)
        titled_population = _titled(row.fields, _POPULATION_TITLES, titled_sample)
        if titled_sample is not None and titled_population is not None:
            sample, population, header = titled_sample, titled_population, position
    if population is not None:
        # R leaves the column of row names out of the header.
        if header + 1 < len(rows) and _has_row_numbers(rows[header], rows[header + 1 :]):
            rows = [Row(line, fields[1:]) for line, fields in rows]
        rows = rows[header + 1 :]
    if not rows:
        raise InputError("there are no rows below the header; list the samples there", path)
    width = max(len(row.fields) for row in rows)
    matches = [_count_known(_column(rows, column), known) for column in range(width)]
    if max(matches) > (matches[sample] if sample is not None and sample < width else 0):
        best = matches.index(max(matches))
        sample = sample if best == population else best
    if population is None:
        rows = _without_titles(rows, sample, known)
        rows = [Row(line, fields) for line, fields in rows]
        if sample is None:
            sample = next(column for column in range(width) if any(_column(rows, column)))
        population = _untitled_population(path, rows, sample)
    assert sample is not None
    entries = list(map(_Entry, (row.line for row in rows), _column(rows, sample), _column(rows, population)))
    for entry in entries:
        if not entry.sample or not entry.population:
            name = entry.sample or entry.population
            missing = "population" if entry.sample else "sample"
            raise InputError(
                f"the row of {name[:60]!r} has no {missing}; give a sample and its population on each line",
                path,
                entry.line,
            )
    return entries


def _column(rows: list[Row], column: int) -> list[str]:
    return [fields[column] if column < len(fields) else "" for _, fields in rows]


def _titled(fields: list[str], titles: tuple[str, ...], taken: int | None) -> int | None:
    """The column with the best of these titles."""
    words = [re.sub(r"[\W_]", "", field.casefold()) for field in fields]
    for title in titles:
        spellings = {title + ending for ending in ("", "s", "id", "name", "code", "label")}
        for column, word in enumerate(words):
            if word in spellings and column != taken:
                return column
    return None


def _has_row_numbers(header: Row, rows: list[Row]) -> bool:
    return all(len(fields) == len(header.fields) + 1 and fields[0].isdigit() for _, fields in rows)


def _without_titles(rows: list[Row], sample: int | None, known: set[str]) -> list[Row]:
    """Drop the first rows while they are shaped unlike the last, and name no known sample."""
    for position, row in enumerate(rows[:MAX_TITLE_ROWS]):
        if len(row.fields) == len(rows[-1].fields) or _count_known(row.fields, known):
            return rows[position:]
    return rows


def _untitled_population(path: FilePath, rows: list[Row], sample: int) -> int:
    """The first column after the samples that is not empty, a copy of them (PLINK) or a sex (EIGENSTRAT)."""
    width = max(len(row.fields) for row in rows)
    others = [*range(sample + 1, width), *reversed(range(sample))]
    filled = [column for column in others if any(_column(rows, column))] or [sample + 1]
    useful = [
        column
        for column in filled
        if _column(rows, column) != _column(rows, sample)
        and not _SEXES.issuperset(map(str.casefold, _column(rows, column)))
    ]
    population = (useful or filled)[0]
    if len(filled) > 1:
        logging.getLogger(__name__).info(
            f"{path} has no header: samples are read from column {sample + 1}, "
            f"and populations from column {population + 1}."
        )
    return population


def _as_mapping(entries: list[_Entry], path: FilePath) -> dict[str, str]:
    first_entries: dict[str, _Entry] = {}
    spellings: dict[str, _Entry] = {}
    for entry in entries:
        first = first_entries.setdefault(entry.sample, entry)
        if first.population != entry.population:
            raise InputError(
                f"{entry.sample!r} is in {entry.population!r} here, but in {first.population!r} "
                f"on line {first.line}; give each sample one population",
                path,
                entry.line,
            )
        first = spellings.setdefault(fold_name(entry.population), entry)
        if first.population != entry.population:
            raise InputError(
                f"population {entry.population!r} is nearly {first.population!r} of line {first.line}; "
                "spell them alike if they are one, or rename one if they are two",
                path,
                entry.line,
            )
    return {sample: entry.population for sample, entry in first_entries.items()}
