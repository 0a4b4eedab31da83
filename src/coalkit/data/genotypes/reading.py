"""Reads the genotypes of any input once, on all cores, into a `Store`."""

import functools
import itertools
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from coalkit.account import Account
from coalkit.arrays import Integers
from coalkit.counts import LeftOut
from coalkit.data.contigs import NO_AUTOSOMES, SexAndOrganelles
from coalkit.data.genotypes.sources import LociInMemory, VcfGenotypes
from coalkit.data.genotypes.store import Store
from coalkit.data.loading import LoadedLoci
from coalkit.data.options import InputOptions
from coalkit.data.samples import Samples, choose_samples
from coalkit.errors import InputError, some_of
from coalkit.formats.genotypes.allele_counts import AlleleCountFile
from coalkit.formats.genotypes.calls import NO_POSITION, Calls, GenotypeFile, Tally
from coalkit.formats.genotypes.eigenstrat import EigenstratFiles
from coalkit.formats.genotypes.packed_genotypes import Batch, PackedFile, pack, write_packed
from coalkit.formats.genotypes.plink import PlinkFiles
from coalkit.formats.input_kind import InputKind, input_kind
from coalkit.formats.tables.bed import contig_key
from coalkit.formats.text import FileMark, FilePath, regular_file
from coalkit.runtime.parallel import Workers, stop_if_cancelled
from coalkit.runtime.progress import status
from coalkit.runtime.storage import writing_whole

LARGEST_SENT_BYTES = 2**26
"""A file that cannot be split is read on this machine if it is larger, since its calls come back in one
piece."""
SMALLEST_SHARED_BYTES = 2**20
"""Less than this is read sooner than other processes would start."""

_OPEN: dict[InputKind, Callable[[FilePath], GenotypeFile]] = {
    InputKind.VCF: VcfGenotypes,
    InputKind.PLINK: PlinkFiles,
    InputKind.EIGENSTRAT: EigenstratFiles,
    InputKind.ALLELE_COUNTS: AlleleCountFile,
    InputKind.SAVED_GENOTYPES: PackedFile,
}

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Genotypes:
    """The store's columns are the chosen samples, by population. Every SNP varies among them, or may."""

    kind: InputKind
    samples: Samples
    store: Store
    account: Account
    heterozygous: Integers
    unphased: Integers
    """By sample: its heterozygous calls, and those of them without phase. Both are 0 where files have no
    phase."""


class _Job(NamedTuple):
    samples: list[str]
    left_out: SexAndOrganelles | None
    keeps_spans: bool
    keeps_possible: bool = True
    """Whether to keep the SNPs that may vary, beside those that do."""


class _Part(NamedTuple):
    batches: list[Any]
    tally: Tally
    spans: dict[str, tuple[int, int]]
    """By contig's key: its first and last position."""


def read_genotypes(
    paths: Sequence[FilePath],
    kind: InputKind,
    options: InputOptions,
    workers: Workers,
    keeps_possible: bool = False,
) -> Genotypes:
    """With `keeps_possible`, SNPs stay that would vary if their missing calls were REF."""
    account, are_haplotypes = Account(is_quiet=True), kind is InputKind.ALIGNMENT
    if kind is InputKind.ALIGNMENT:
        from coalkit.data.alignments import read_alignments

        named = read_alignments(paths, options, account)
        files: list[GenotypeFile] = [
            LociInMemory.of_alignments([(name, each.names, each.letters) for name, each in named])
        ]
    else:
        files = [_OPEN[kind](path) for path in paths]
    for file in files:
        if isinstance(file, PackedFile):
            account.counts.update(file.counts)
            are_haplotypes = file.are_haplotypes
    samples = _choose(files, paths, options, account, are_haplotypes)
    if options.save_genotypes is not None:
        _save(files, paths, Path(options.save_genotypes), account, are_haplotypes, workers)
        files, paths = [PackedFile(options.save_genotypes)], [options.save_genotypes]
    return _read_chosen(files, paths, kind, samples, options, account, workers, keeps_possible)


def genotypes_of_loci(loaded: LoadedLoci) -> Genotypes:
    """Of haplotypes that were read already, and so counted already."""
    loci = loaded.haplotypes or []
    names = {name for locus in loci for name in locus.haplotype_names} if loaded.kind is InputKind.VCF else ()
    file = LociInMemory.of_haplotypes(
        loci, loaded.populations, {name: name.rpartition("_")[0] for name in names}
    )
    assert file.populations is not None
    number = {name: place for place, name in enumerate(loaded.populations)}
    samples = Samples(loaded.populations, {name: number[each] for name, each in file.populations.items()}, [])
    account = Account(Counter(loaded.summary), list(loaded.warnings), is_quiet=True)
    return _read_chosen([file], [], loaded.kind, samples, InputOptions(all_contigs=True), account, Workers())


def _choose(
    files: list[GenotypeFile],
    paths: Sequence[FilePath],
    options: InputOptions,
    account: Account,
    are_haplotypes: bool,
) -> Samples:
    names = list(dict.fromkeys(name for file in files for name in file.samples))
    samples = choose_samples(
        names, options, account, are_haplotypes=are_haplotypes, own_populations=files[0].populations
    )
    for file, path in zip(files, paths, strict=False):
        if absent := sorted(samples.population_of.keys() - set(file.samples)):
            raise InputError(
                f"this file lacks {some_of(absent)}, which another has; every file must hold all the chosen "
                f"samples, so merge files of different samples first (bcftools merge, plink --bmerge)",
                path,
            )
    return samples


def _read_chosen(
    files: list[GenotypeFile],
    paths: Sequence[FilePath],
    kind: InputKind,
    samples: Samples,
    options: InputOptions,
    account: Account,
    workers: Workers,
    keeps_possible: bool = False,
) -> Genotypes:
    left_out = SexAndOrganelles(contig for file in files for contig in file.contigs)
    job = _Job(
        list(samples.population_of), None if options.all_contigs else left_out, len(files) > 1, keeps_possible
    )
    store, tally = _read_all(files, paths, job, workers)
    if not len(store) and tally.account.counts[LeftOut.SEX_OR_ORGANELLE]:
        account.warn(NO_AUTOSOMES)
        store, tally = _read_all(files, paths, job._replace(left_out=None), workers)
    account.counts.update(tally.account.counts)
    if not len(store):
        reasons = "; ".join(f"{reason} ({count:,})" for reason, count in account.counts.items())
        raise InputError(f"there is no biallelic SNP among the chosen samples. What was read: {reasons}")
    return Genotypes(kind, samples, store, account, tally.heterozygous, tally.unphased)


def _save(
    files: list[GenotypeFile],
    paths: Sequence[FilePath],
    target: Path,
    account: Account,
    are_haplotypes: bool,
    workers: Workers,
) -> None:
    """With every sample and contig, so that a later run may choose others."""
    is_input = any(Path(path).resolve() == target.resolve() for path in paths)
    if is_input or (target.exists() and not _is_saved(target)):
        raise InputError("--save-genotypes would overwrite this file; choose another name", target)
    shared = Counter(name for file in files for name in file.samples)
    names = [name for name, count in shared.items() if count == len(files)]
    with writing_whole(target) as file:
        store, tally = _read_all(files, paths, _Job(names, None, len(files) > 1), workers)
        header = {
            "samples": names,
            "populations": files[0].populations,
            "contigs": list(dict.fromkeys(contig for each in files for contig in each.contigs)),
            "are_haplotypes": are_haplotypes,
            "counts": tally.account.counts,
        }
        write_packed(file, store.batches(), header)
    account.counts.update(tally.account.counts)
    _log.info(
        f"Saved {len(store):,} SNPs of {len(names):,} samples to {target}. Give it as the input of later "
        f"runs."
    )


def _is_saved(path: Path) -> bool:
    try:
        return input_kind(path) is InputKind.SAVED_GENOTYPES
    except InputError:
        return False


def _read_all(
    files: list[GenotypeFile], paths: Sequence[FilePath], job: _Job, workers: Workers
) -> tuple[Store, Tally]:
    store, total = Store(len(job.samples)), Tally(len(job.samples))
    tasks = [(number, part) for number, file in enumerate(files) for part in file.parts()]
    sizes = [regular_file(path).stat().st_size for path in paths]
    marks = [FileMark.of(path) for path in paths]
    is_vcf = isinstance(files[0], VcfGenotypes)
    if is_vcf and sum(sizes) > SMALLEST_SHARED_BYTES and sum(sizes) / len(tasks) < LARGEST_SENT_BYTES:
        parts = workers.map_apart(_read_to_send, (files, job, marks), tasks)
    elif isinstance(files[0], LociInMemory) or len(tasks) == len(files):
        parts = workers.map_here(lambda task: _read_part(files, job, task, store.put), tasks)
    else:
        parts = workers.map(_read_to_send, (files, job, marks), tasks)
    spans: list[dict[str, tuple[int, int]]] = [{} for _ in files]
    for done, ((number, stretch), sent) in enumerate(zip(tasks, parts, strict=True), 1):
        part = sent or _read_part(files, job, (number, stretch), store.put)
        for each in part.batches:
            store.append(store.put(each) if isinstance(each, Batch) else each)
        total.account.counts.update(part.tally.account.counts)
        total.heterozygous += part.tally.heterozygous
        total.unphased += part.tally.unphased
        for contig, span in part.spans.items():
            _widen(spans[number], contig, span)
        status(f"Reading: {done / len(tasks):.0%} done, {len(store):,} SNPs")
    _check_apart(spans, paths)
    return store, total


def _read_to_send(
    shared: tuple[list[GenotypeFile], _Job, list[FileMark]], task: tuple[int, Any]
) -> _Part | None:
    """None from a worker that does not share the caller's disk."""
    files, job, marks = shared
    return _read_part(files, job, task, lambda batch: batch) if marks[task[0]].is_here() else None


def _read_part(
    files: list[GenotypeFile], job: _Job, task: tuple[int, Any], keep: Callable[[Batch], Any]
) -> _Part:
    part = _Part([], Tally(len(job.samples)), {})
    is_left_out = functools.lru_cache(1024)((job.left_out or ()).__contains__)
    for calls in files[task[0]].read(task[1], job.samples, part.tally):
        stop_if_cancelled()
        used = np.ones(len(calls.contig), dtype=bool)
        for contig, rows in _runs(calls):
            used[rows] = not is_left_out(contig)
            if job.keeps_spans and calls.position[rows.start] != NO_POSITION:
                _widen(
                    part.spans, contig_key(contig), (calls.position[rows].min(), calls.position[rows].max())
                )
        varies = calls.may_vary() if job.keeps_possible else calls.varies()
        part.tally.account.count(LeftOut.SEX_OR_ORGANELLE, np.count_nonzero(~used))
        part.tally.account.count(LeftOut.INVARIANT, np.count_nonzero(used & ~varies))
        if (used := used & varies).any():
            part.batches.append(keep(pack(calls if used.all() else calls.take(used))))
            status(
                f"Reading {calls.contig[-1]}:{calls.position[-1] + 1:,}" if calls.contig[-1] else "Reading"
            )
    return part


def _runs(calls: Calls) -> Iterator[tuple[str, slice]]:
    changes = np.flatnonzero(calls.contig[1:] != calls.contig[:-1]) + 1
    cuts = [0, *changes.tolist(), len(calls.contig)] if len(calls.contig) else []
    return ((calls.contig[start], slice(start, stop)) for start, stop in itertools.pairwise(cuts))


def _widen(spans: dict[str, tuple[int, int]], contig: str, span: tuple[int, int]) -> None:
    first, last = spans.get(contig, span)
    spans[contig] = min(first, span[0]), max(last, span[1])


def _check_apart(spans: list[dict[str, tuple[int, int]]], paths: Sequence[FilePath]) -> None:
    ordered = sorted(
        (contig, *span, number) for number, each in enumerate(spans) for contig, span in each.items()
    )
    for (contig, _, last, one), (following, first, _, other) in itertools.pairwise(ordered):
        if contig == following and first <= last:
            raise InputError(
                f"its records on contig {contig} overlap those of {paths[min(one, other)]}; "
                "give each stretch once, and give different loci different contig names",
                paths[max(one, other)],
            )
