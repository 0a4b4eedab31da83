"""PLINK's tables of samples, .fam and .psam, and the populations that they may hold."""

import statistics
from collections import Counter
from typing import NamedTuple

from coalkit.errors import InputError
from coalkit.formats.tables.file_sets import read_sample_rows, refuse_repeats
from coalkit.formats.tables.table import MAX_TITLE_ROWS, Row, first_row, parse_number
from coalkit.formats.text import FilePath

MOST_FAMILIES = 200
"""More family IDs than this are families, not populations."""
LARGEST_HOUSEHOLD = 4
"""Where parents are recorded, IDs that typically group no more samples than this are families too."""

_FAM_TITLES = ["fid", "iid", "pat", "mat", "sex", "pheno1"]
_POPULATION_TITLES = ("population", "pop", "cluster", "group", "species")
_SEXES = {"0", "1", "2", "-9", "m", "f", "u", "na"}
_NO_PARENT = {"-9", ".", "NA", ""}
_NO_CATEGORY = {"case", "control", "na", "nan", "none"}


class PlinkSample(NamedTuple):
    line: int
    name: str
    family: str
    label: str
    """From a column of populations, or a phenotype that is text; empty without either."""
    has_parent: bool


def is_sample_table(rows: list[Row], comment: Row | None) -> bool:
    """Whether a table with this last comment above it is a .psam or a .fam file."""
    if comment and comment.fields[0] in ("#FID", "#IID"):
        return True
    # One of the parents is unknown to some founder, which tells these from any other six columns.
    return all(map(_is_fam_row, rows)) and any(fields[2:4] == ["0", "0"] for _, fields in rows)


def _is_fam_row(row: Row) -> bool:
    return len(row.fields) in (5, 6) and row.fields[4].casefold() in _SEXES


def read_plink_samples(path: FilePath) -> list[PlinkSample]:
    """Of a .fam or .psam file. A sample is named by its IID, or as FID_IID if IIDs recur."""
    titles, rows = _titled_rows(read_sample_rows(path, header_comment=True))
    if not rows:
        raise InputError("the file lists no samples", path)
    if short := [row for row in rows if not row.field(titles.index("iid"))]:
        raise InputError("a row needs a family ID and a sample ID", path, short[0].line)
    table = [dict(zip(titles, row.fields, strict=False)) for row in rows]
    recur = len({each["iid"] for each in table}) < len(table)
    names = [f"{each['fid']}_{each['iid']}" if recur and "fid" in each else each["iid"] for each in table]
    refuse_repeats(names, rows, path)
    titled = next((title for title in _POPULATION_TITLES if title in titles), "")
    if not titled and _are_categories([each.get("pheno1", "0") for each in table]):
        titled = "pheno1"
    samples = []
    for row, name, each in zip(rows, names, table, strict=True):
        parents = {each.get("pat", ""), each.get("mat", "")} - _NO_PARENT
        has_parent = any(parse_number(parent) != 0 for parent in parents)
        samples.append(PlinkSample(row.line, name, each.get("fid", "0"), each.get(titled, ""), has_parent))
    return samples


def _titled_rows(rows: list[Row]) -> tuple[list[str], list[Row]]:
    """A .bed file's size does not show a few rows too many, so a title must never pass for a sample."""
    for place, row in enumerate(rows[:MAX_TITLE_ROWS]):
        if "iid" in (titles := [field.lstrip("#").casefold() for field in row.fields]):
            return titles, rows[place + 1 :]
    rows = [row for row in rows if not row.fields[0].startswith("#")]
    return _FAM_TITLES, rows[first_row(rows, _is_fam_row) :]


def _are_categories(phenotypes: list[str]) -> bool:
    """As EIGENSOFT writes populations in this column."""
    named = {text for text in phenotypes if text.casefold() not in _NO_CATEGORY and text != "-9"}
    return len(named) > 1 and all(parse_number(text) is None for text in named)


def plink_populations(samples: list[PlinkSample]) -> dict[str, str] | None:
    """A column of populations if there is one, or else the family IDs if they group the samples."""
    if any(sample.label for sample in samples):
        return {sample.name: sample.label or "unknown" for sample in samples}
    sizes = Counter(sample.family for sample in samples)
    is_pedigree = any(sample.has_parent for sample in samples)
    if (
        not 1 < len(sizes) <= MOST_FAMILIES
        or (is_pedigree and statistics.median(sizes.values()) <= LARGEST_HOUSEHOLD)
        # Programs that have no families to write repeat the sample's ID, or count the rows.
        or all(sample.family == sample.name for sample in samples)
        or (len(sizes) == len(samples) and all(map(str.isdecimal, sizes)))
    ):
        return None
    return {sample.name: sample.family for sample in samples}
