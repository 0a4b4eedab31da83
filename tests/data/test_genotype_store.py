"""Packing, the store, blocks and the counting kernels, each against a plain definition."""

import itertools

import numpy as np
import pytest

from coalkit.data.genotypes import counting, store
from coalkit.data.genotypes.blocks import find_blocks
from coalkit.data.genotypes.sequences import SequenceLocus, Sequences
from coalkit.formats.alignments.alignment import Alignment
from coalkit.formats.genotypes.calls import LAYERS, NO_POSITION, Calls, Tally, join_calls, layer_shape
from coalkit.formats.genotypes.packed_genotypes import pack, unpack


def random_calls(contig, position, samples=5, most=2):
    generator = np.random.default_rng(1)
    copies = generator.choice([0, 1, most], (len(position), samples), p=[0.1, 0.05, 0.85])
    kind = np.uint8 if most < 256 else np.uint16
    alt = generator.binomial(copies, 0.3).astype(kind)
    return Calls(np.array(contig, dtype=object), np.array(position), alt, copies.astype(kind))


def stored(calls, size):
    result = store.Store(calls.alt.shape[1])
    for start in range(0, len(calls.alt), size):
        result.append(result.put(pack(calls.take(slice(start, start + size)))))
    return result


def same(one, other):
    return all(np.array_equal(*pair) for pair in zip(one, other, strict=True))


@pytest.mark.parametrize("most", [2, 6, 255, 65535])
def test_packing_loses_nothing(most):
    calls = random_calls(['a"\n', "染色体", "染色体", ""], [2**40, 7, 3, NO_POSITION], 7, most)
    assert same(unpack(pack(calls), 7), calls)


def test_packing_keeps_every_layer():
    generator = np.random.default_rng(2)
    calls = random_calls(["1"] * 9, range(9))
    layers = {
        name: generator.integers(200, size=(9, *layer_shape(name, 5)), dtype=np.uint8) for name in LAYERS
    }
    assert same(unpack(pack(calls._replace(**layers)), 5), calls._replace(**layers))


@pytest.mark.parametrize("in_memory", [10, 2**24])
def test_the_store_gives_any_range(monkeypatch, in_memory):
    monkeypatch.setattr(store, "LARGEST_IN_MEMORY", in_memory)
    calls = random_calls(["1"] * 17, range(17))
    ranges = list(itertools.starmap(range, itertools.combinations(range(18), 2)))
    for rows, found in zip(ranges, stored(calls, 5).calls(ranges), strict=True):
        assert same(found, calls.take(np.array(rows)))


def blocks_of(contig, position, **limit):
    calls = random_calls(contig, position)
    first, second = (find_blocks(stored(calls, size), **limit) for size in (7, 10**6))
    assert first == second and [row for rows in first.rows for row in rows] == list(range(len(position)))
    return first


def test_a_genome_is_cut_between_megabases():
    blocks = blocks_of(["1"] * 400 + ["2"] * 400, [*range(0, 2**24, 2**24 // 400 + 1)] * 2)
    assert (len(blocks.rows), blocks.num_contigs, blocks.are_loci) == (32, 2, False)
    assert {len(rows) for rows in blocks.rows} == {25} and blocks.name(16, 16) == "2:1 to 2:1006657"


def test_a_short_region_still_gives_enough_blocks():
    assert 20 <= len(blocks_of(["1"] * 500, range(0, 50_000, 100)).rows) < 40


@pytest.mark.parametrize("most", [4, 256])
def test_a_locus_is_never_cut(most):
    blocks = blocks_of(np.repeat(list("abcdefgh"), 9), [*range(100, 1000, 100)] * 8, most=most)
    assert blocks.are_loci and [len(rows) for rows in blocks.rows] == [72 // min(most, 8)] * min(most, 8)


def test_snps_without_places_are_cut_by_their_order():
    blocks = blocks_of([""] * 1000, [NO_POSITION] * 1000, most=50)
    assert {len(rows) for rows in blocks.rows} == {20} and blocks.name(1, 2) == "SNP 21 to SNP 60"


def test_counts_and_repeats_match_their_definitions():
    calls = random_calls(["1"] * 150 + ["2"] * 150, [*range(0, 150_000, 1000)] * 2, samples=4)
    calls = calls.take(calls.varies() & (calls.copies == 2).all(axis=1))
    found = counting.count_alleles(calls, np.array([0, 1, 4]))
    for total, each in ((found.alt, calls.alt), (found.copies, calls.copies)):
        assert total.tolist() == [[row[0], sum(row[1:])] for row in each.tolist()]
    near = (calls.contig[:, None] == calls.contig) & (abs(calls.position[:, None] - calls.position) <= 50_000)
    alike = (calls.alt[:, None] == calls.alt).all(axis=2) | (calls.alt[:, None] == 2 - calls.alt).all(axis=2)
    repeats = counting.count_repeats(calls)
    assert repeats.tolist() == (near & alike).sum(axis=1).tolist() and repeats.max() > 2


def test_a_missing_call_does_not_hide_a_repeat():
    alt, copies = np.array([[[1, 0, 2], [1, 0, 0], [0, 1, 2]], [[2, 2, 2], [2, 2, 0], [2, 2, 2]]], np.uint8)
    calls = Calls(np.array(["1"] * 3, dtype=object), np.arange(3), alt, copies)
    assert counting.count_repeats(calls).tolist() == [2, 2, 1]


@pytest.mark.parametrize(
    ("first", "alt", "copies"),
    [
        ("AAC", [[0, 1, 0], [0, 1, 0]], [[1, 1, 0], [0, 1, 1]]),
        ("RAC", [[1, 2, 0], [0, 2, 0]], [[2, 2, 0], [0, 2, 2]]),
    ],
)
def test_sequences_are_diploid_only_if_they_show_heterozygotes(first, alt, copies):
    def locus(name, **sequences):
        letters = np.array([list(each.encode()) for each in sequences.values()], np.uint8)
        return SequenceLocus.of_alignment(name, Alignment(tuple(sequences), letters))

    file = Sequences([locus("x", a=first, b="GA-"), locus("y", b="TT", c="CT")])
    found = join_calls(list(file.read(None, "abc", Tally(3))))
    assert (found.alt.tolist(), found.copies.tolist(), found.contig.tolist()) == (alt, copies, ["x", "y"])
