"""TreeMix's input: a row of populations, then for each SNP a row of allele counts such as `5,1 0,8`."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from coalkit.counts import Count
from coalkit.errors import InputError, LimitError
from coalkit.formats.genotypes.calls import NO_POSITION, Calls, DepthSource, GenotypeFile, Tally, rows_at_once
from coalkit.formats.genotypes.depths import pools_of_reads
from coalkit.formats.tables.pool_sizes import MOST_COPIES, sizes_of
from coalkit.formats.tables.table import MAX_TITLE_ROWS, lines_below_header, read_lines
from coalkit.formats.text import FilePath

MOST_POPULATIONS = 10_000

_PAIR = r'"?\d{1,9},\d{1,9}"?'
ROW = re.compile(rf"\s*{_PAIR}(?:[\s;,]+{_PAIR})+[\s;,]*$", re.ASCII)
_TO_SPACES = str.maketrans(',;"', "   ")


class AlleleCountFile(GenotypeFile):
    """Each population stands as one sample with many copies. With `pool_sizes`, the counts are of reads."""

    def __init__(self, path: FilePath, pool_sizes: Mapping[str, int] | None = None) -> None:
        self._path, self._pool_sizes = path, pool_sizes
        top = list(itertools.islice(read_lines(path), MAX_TITLE_ROWS + 2))
        self._num_titles = next((place for place, (_, text) in enumerate(top) if ROW.match(text)), 0)
        if not self._num_titles:
            raise InputError("the first row must name the populations, above rows such as: 5,1 0,8", path)
        line, header = top[self._num_titles - 1]
        width = len(top[self._num_titles][1].translate(_TO_SPACES).split()) // 2
        readings = (
            [name.strip(' "') for name in re.split(mark, header.strip())] for mark in (r"\s+", "\t", ";", ",")
        )
        self.samples = next(
            (kept for names in readings if len(kept := list(filter(None, names))) == width), []
        )
        if self._num_titles > 1 and any(re.fullmatch(_PAIR, word) for word in header.split()):
            raise self._bad_row(line, width)
        if width > MOST_POPULATIONS:
            raise LimitError(
                f"there are {width:,} columns, and the limit is {MOST_POPULATIONS:,}", path, line
            )
        if not self.samples:
            raise InputError(f"the counts below have {width} columns; name a population for each", path, line)
        if (commonest := Counter(self.samples).most_common(1)[0])[1] > 1:
            raise InputError(f"population {commonest[0]!r} is named twice", path, line)
        self.populations = {name: name for name in self.samples}

    def _bad_row(self, line: int, width: int) -> InputError:
        problem = f"a row needs two whole counts, such as 5,1, for each of the {width} populations"
        return InputError(f"{problem}; write 0,0 where there are no calls", self._path, line)

    def read(self, part: None, samples: Sequence[str], tally: Tally) -> Iterator[Calls]:
        width, lines = len(self.samples), lines_below_header(self._path, self._num_titles)
        row = re.compile(rf"\s*{_PAIR}(?:[\s;,]+{_PAIR}){{{width - 1}}}[\s;,]*$", re.ASCII)
        columns = self.columns_of(samples)
        while batch := list(itertools.islice(lines, rows_at_once(width))):
            for line, text in batch:
                if not row.match(text):
                    raise self._bad_row(line, width)
            text = " ".join(text for _, text in batch).translate(_TO_SPACES)
            counts = np.fromstring(text, dtype=np.int64, sep=" ").reshape(len(batch), width, 2)
            if (copies := counts[:, :, 0] + counts[:, :, 1]).max() > MOST_COPIES and self._pool_sizes is None:
                line = batch[copies.max(axis=1).argmax()][0]
                raise LimitError(f"a population has over {MOST_COPIES:,} copies, the limit", self._path, line)
            tally.account.count(Count.RECORDS_READ, len(batch))
            places = np.full(len(batch), "", dtype=object), np.full(len(batch), NO_POSITION)
            if self._pool_sizes is None:
                yield Calls(
                    *places, counts[:, columns, 1].astype(np.uint16), copies[:, columns].astype(np.uint16)
                )
            else:
                tally.depth_source = DepthSource.POOLS
                yield pools_of_reads(*places, counts[:, columns], sizes_of(samples, self._pool_sizes))
