"""The samples that the command on the first line of ms, scrm or discoal asks for."""

import re
from typing import NamedTuple

from coalkit.errors import InputError, LimitError
from coalkit.formats.text import FilePath

MAX_HAPLOTYPES = 100_000

_COMMAND = re.compile(r"(?:^|\s)(\S*[^\d\s]\S*)\s+(\d{1,9})\s+(\d{1,9})\s.*-\w")
_SIZES = r"((?:\s+\d{1,9}\b)+)"
_ISLANDS = re.compile(rf"\s-I\s+(\d{{1,9}}){_SIZES}")
_DISCOAL_ISLANDS = re.compile(rf"\s-p\s+(\d{{1,9}}){_SIZES}")
_OLDER_SAMPLES = re.compile(rf"\s-eI\s+((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?){_SIZES}")


class SampleSet(NamedTuple):
    """Haplotypes that follow each other, from one population and time."""

    population: str
    age: float
    size: int


class Command(NamedTuple):
    num_haplotypes: int
    num_replicates: int
    batches: list[SampleSet] | None
    """None if the command names no populations."""


def writes_only_trees(line: str) -> bool:
    """Whether this is a command that asks for gene trees and no mutations."""
    flags = set(line.split())
    return "-T" in flags and flags.isdisjoint(("-t", "-s")) and bool(_COMMAND.search(line))


def parse_command(line: str, path: FilePath) -> Command | None:
    if (found := _COMMAND.search(line)) is None:
        return None
    size = int(found[2])
    check_size(size, path)
    batches = _batches(line, "discoal" in found[1].lower())
    if batches is not None and (total := sum(batch.size for batch in batches)) != size:
        raise InputError(f"the sample sizes after -I add up to {total}, not {size}; mend the command", path)
    return Command(size, int(found[3]), batches)


def check_size(size: int, path: FilePath) -> None:
    if size > MAX_HAPLOTYPES:
        raise LimitError(f"there are {size:,} haplotypes, and the limit is {MAX_HAPLOTYPES:,}", path)


def _batches(line: str, is_discoal: bool) -> list[SampleSet] | None:
    """Each later sampling of a population is a population of its own, such as `pop1_at_0.5`."""
    islands = (_DISCOAL_ISLANDS if is_discoal else _ISLANDS).search(line)
    if islands is None:
        return None
    batches: list[SampleSet] = []
    sampled: set[int] = set()
    for age, sizes in [("0", islands[2]), *_OLDER_SAMPLES.findall(line)]:
        for number, size in enumerate(map(int, sizes.split()[: int(islands[1])]), 1):
            if size:
                batches.append(
                    SampleSet(f"pop{number}" + f"_at_{age}" * (number in sampled), float(age), size)
                )
                sampled.add(number)
    return batches
