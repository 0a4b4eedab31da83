"""Reversible rate matrices: a square table, or PAML's triangle of exchangeabilities."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from coalkit.arrays import Floats
from coalkit.errors import InputError, LimitError
from coalkit.formats.tables.table import Row, parse_number, read_rows
from coalkit.formats.text import FilePath

MAX_STATES = 64

# Published matrices are rounded, so sums and symmetries need hold only to this relative error.
_ROUNDING = 0.02
_MAX_ROWS = 2000
_BLANKS = {"", "-", "*", ".", "na"}
_EXPECTED = (
    "expected a square table of rates (row = from, column = to), "
    "or PAML's triangle followed by frequencies that sum to 1"
)


class RateMatrix(NamedTuple):
    rates: Floats
    """Row = from, column = to. Each row sums to 0."""
    frequencies: Floats
    """The stationary distribution."""


def read_rate_matrix(path: FilePath) -> RateMatrix:
    """Rates keep their scale. Exchangeabilities with frequencies are scaled to one substitution per unit.

    A square table may have a header, row names, and frequencies in an extra first or last row or column.
    """
    rows = list(itertools.islice(read_rows(path), _MAX_ROWS))
    table, frequencies, lines = _triangle(rows) or _square(rows, path)
    if len(table) > MAX_STATES:
        raise LimitError(f"{len(table)} states are past the limit of {MAX_STATES}", path)
    diagonal = np.nan_to_num(np.diag(table))
    np.fill_diagonal(table, 0)
    for row, line in zip(table, lines, strict=True):
        if not np.all(row >= 0):
            raise InputError("a rate between two states is missing or negative; give 0 or more", path, line)
    if connected_components(table > 0, connection="strong")[0] > 1:
        raise InputError("some states cannot be reached from others; leave out unused states", path)

    if diagonal.any():
        _check_diagonal(table, diagonal, lines, path)
    elif frequencies is not None and np.allclose(table, table.T, rtol=1e-6, atol=0):
        table = table * frequencies / (frequencies @ table @ frequencies)
    rates = table - np.diag(table.sum(axis=1))
    balance = np.vstack([rates.T[1:] / table.max(), np.ones(len(rates))])
    stationary = np.linalg.solve(balance, np.eye(len(rates))[-1])
    flow = stationary[:, None] * table
    if np.abs(flow - flow.T).max() > _ROUNDING * flow.max():
        first, second = np.unravel_index(np.argmax(np.abs(flow - flow.T)), flow.shape)
        raise InputError(
            f"the matrix is not reversible: changes from state {first + 1} to state {second + 1} and back "
            "are not equally common; check for a mistyped rate, or use a reversible model",
            path,
            lines[first],
        )
    if frequencies is not None and np.abs(frequencies - stationary).max() > _ROUNDING * stationary.max():
        raise InputError("the frequencies are not those that the rates lead to; correct or remove them", path)
    return RateMatrix(rates, stationary)


class _Numbers(NamedTuple):
    table: Floats
    frequencies: Floats | None
    lines: list[int]


def _number(field: str) -> float | None:
    """NaN for the marks that stand on a diagonal, and None for any other text."""
    return math.nan if field.lower() in _BLANKS else parse_number(field)


def _all_numbers(fields: list[str]) -> bool:
    return all(_number(field) is not None for field in fields)


def _mostly_numbers(fields: list[str]) -> bool:
    return 2 * sum(_number(field) is not None for field in fields) >= max(len(fields), 4)


def _values(fields: list[str]) -> Floats:
    return np.array([_number(field) for field in fields], dtype=float)


def _are_frequencies(values: Floats) -> bool:
    return bool(np.all(values > 0) and abs(values.sum() - 1) < _ROUNDING)


def _triangle(rows: list[Row]) -> _Numbers | None:
    """Rows of 1, 2, 3, ... numbers, then frequencies on any number of lines, then any notes."""
    after_title = itertools.dropwhile(lambda row: len(row.fields) > 1 or not _all_numbers(row.fields), rows)
    body = list(itertools.takewhile(lambda row: _all_numbers(row.fields), after_title))
    steps = next((count for count, row in enumerate(body) if len(row.fields) != count + 1), len(body))
    # Frequencies on one line look like a further row of the triangle.
    for states in (steps + 1, steps):
        frequencies = _values([field for row in body[states - 1 :] for field in row.fields][:states])
        if len(frequencies) == states > 1 and _are_frequencies(frequencies):
            table = np.zeros((states, states))
            for state, row in enumerate(body[: states - 1], 1):
                table[state, :state] = table[:state, state] = _values(row.fields)
            lines = [row.line for row in [body[0], *body[: states - 1]]]
            return _Numbers(table, frequencies / frequencies.sum(), lines)
    return None


def _square(rows: list[Row], path: FilePath) -> _Numbers:
    header, body = _header_and_body(rows, path)
    columns = [
        [field.casefold() for field in column] for column in zip(*(row.fields for row in body), strict=True)
    ]
    # Columns of text hold names or remarks. Names that are numbers repeat the header.
    labels = [
        index for index, column in enumerate(columns) if all(_number(field) is None for field in column)
    ]
    if header[-len(body) :] == columns[0]:
        labels = [0]
    names = list(columns[labels[0]]) if labels else [""] * len(body)
    table = np.array([_row_values(row, labels, path) for row in body])
    lines, frequencies = [row.line for row in body], None
    for end in (0, -1):
        if table.shape[1] == len(table) + 1 and _are_frequencies(table[:, end]):
            table, frequencies = np.delete(table, end, axis=1), table[:, end]
        elif len(table) == table.shape[1] + 1 and _are_frequencies(table[end]):
            table, frequencies = np.delete(table, end, axis=0), table[end]
            del names[end], lines[end]
    if not len(table) == table.shape[1] > 1:
        raise InputError(f"found {len(table)} rows of {table.shape[1]} numbers; {_EXPECTED}", path, lines[0])
    order = [name for name in header if name in names]
    if sorted(order) == sorted(set(names)) == sorted(names):
        table = table[:, [order.index(name) for name in names]]
    return _Numbers(table, None if frequencies is None else frequencies / frequencies.sum(), lines)


def _row_values(row: Row, labels: list[int], path: FilePath) -> Floats:
    fields = [field for index, field in enumerate(row.fields) if index not in labels]
    if text := [field for field in fields if _number(field) is None]:
        raise InputError(f"{text[0][:30]!r} is not a number; {_EXPECTED}", path, row.line)
    return _values(fields)


def _header_and_body(rows: list[Row], path: FilePath) -> tuple[list[str], list[Row]]:
    numeric = [index for index, row in enumerate(rows) if _mostly_numbers(row.fields)]
    if not numeric:
        raise InputError(f"found no rows of numbers; {_EXPECTED}", path)
    widths = [len(rows[index].fields) for index in numeric]
    width = max(reversed(widths), key=widths.count)
    first = numeric[widths.index(width)]
    # States may be named by numbers, and then only its corner tells the header from a row of rates.
    corner, *columns = rows[first].fields
    names = [row.fields[0] for row in rows[first + 1 : numeric[-1] + 1]]
    if (not corner or _number(corner) is None) and columns[-len(names) :] == names:
        first += 1
    body = rows[first : numeric[-1] + 1]
    for row in body:
        if len(row.fields) != width:
            raise InputError(
                f"this row has {len(row.fields)} fields and others {width}; {_EXPECTED}", path, row.line
            )
    return [field.casefold() for field in rows[first - 1].fields] if first else [], body


def _check_diagonal(table: Floats, diagonal: Floats, lines: list[int], path: FilePath) -> None:
    unbalanced = ~np.isclose(table.sum(axis=1), -diagonal, rtol=_ROUNDING, atol=0)
    if not unbalanced.any():
        return
    if np.allclose(table.sum(axis=0), -diagonal, rtol=_ROUNDING, atol=0):
        raise InputError("the columns sum to 0 and the rows do not; transpose it, so that row = from", path)
    raise InputError(
        "this row does not sum to 0; give rates, not probabilities or scores, or put 0 on the diagonal",
        path,
        lines[int(np.argmax(unbalanced))],
    )
