import numba
import numpy as np
import pytest

from coalkit.runtime.compilation.indexing import UnsignedCompiler
from coalkit.runtime.compilation.jit import kernel, unsigned_indices

checked = numba.njit(pipeline_class=UnsignedCompiler, boundscheck=True)


def test_literal_indices_count_from_the_end_also_beside_computed_ones():
    def shuffle(table, row, column):
        table[row, -1], table[-2, column] = table[-1, column], table[row][-3] + table[-1, -2]
        table[row, 1:][column] = table[row, column] + table[:, column][-1]
        return table

    for row, column in ((0, 1), (2, 0)):
        table = np.arange(16.0).reshape(4, 4)
        assert checked(shuffle)(table.copy(), row, column).tolist() == shuffle(table, row, column).tolist()


@pytest.mark.parametrize("function", [lambda table, row: table[row][0], lambda table, row: table[0, row]])
def test_a_computed_index_does_not_wrap_around(function):
    with pytest.raises(IndexError):
        checked(function)(np.zeros((2, 2)), -1)


def test_only_a_kernel_that_asks_loses_negative_indices():
    def pick(row, index):
        return row[2:][index]

    pick.__module__ = kernel.__module__
    assert kernel(pick)(np.arange(5), -1) == 4
    assert kernel(unsigned_indices(pick))._compiler.pipeline_class is UnsignedCompiler
