"""Interfaces that their libraries do not promise to keep, for which pyproject.toml has bounds."""

import numba
import numpy as np
import polars as pl
import pytest


def test_numba_still_turns_reference_counting_off():
    def first(values):
        return values[0]

    def allocate(size):
        return np.zeros(size)

    assert numba.njit(_nrt=False)(first)(np.ones(1)) == 1
    # Were the option only ignored, the kernel would be right but slow.
    with pytest.raises(numba.NumbaError):
        numba.njit(_nrt=False)(allocate)(1)


def test_polars_still_collects_a_query_in_ordered_batches():
    batches = list(pl.LazyFrame({"x": range(10)}).collect_batches(chunk_size=4))
    assert max(map(len, batches)) <= 4
    assert pl.concat(batches)["x"].to_list() == list(range(10))
