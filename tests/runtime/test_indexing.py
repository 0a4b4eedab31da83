import numba
import numpy as np
import pytest

from coalkit.runtime.compilation.indexing import Compiler

checked = numba.njit(pipeline_class=Compiler, boundscheck=True)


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
