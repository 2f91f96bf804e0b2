"""Rows of the design as a matrix that may keep its indicator columns sparse."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.arrays import Floats, Ints, beside, to_host

# On a matrix this narrow and this long, dot products beat BLAS's matrix product.
_NARROW_COLUMNS, _LONG_ROWS = 6, 2000
_DOT_ROWS = 9000  # a dot product no longer than this wakes none of BLAS's threads


@dataclass(slots=True)
class Matrix:
    """Rows of `width` columns. Without `places`, `values` is all of it. With them, `values` holds
    the dense columns and then each row's few sparse entries, whose places are in `index`."""

    values: Any
    width: int
    places: Ints | None = None
    index: Ints | None = None

    def spread(self, vector: Floats) -> Any:
        """One number for each column, laid out like `values`."""
        if self.places is None or self.index is None:
            return beside(vector, self.values)
        dense = np.broadcast_to(vector[self.places], (len(self.index), len(self.places)))
        return np.hstack([dense, vector[self.index]])

    def times(self, other: Floats) -> Any:
        return self.multiply(self.values, beside(other, self.values))

    def cross(self, other: Floats) -> Floats:
        """The transpose times `other`."""
        if self.places is None:
            return np.asarray(self.values.T @ other)
        result: Floats = self._sparse().T @ other
        result[self.places] += self.values[:, : len(self.places)].T @ other
        return result

    def gram(self, roots: Any = None) -> Floats:
        """Cross-products, with each row multiplied by its entry of `roots`."""
        values = self.values if roots is None else self.values * roots[:, None]
        if self.places is None:
            is_thin = self.width <= _NARROW_COLUMNS and values.shape[0] > _LONG_ROWS
            if is_thin and isinstance(values, np.ndarray):
                starts = range(0, len(values), _DOT_ROWS)
                runs = (values[first : first + _DOT_ROWS].T for first in starts)
                return sum((np.vecdot(run[:, None], run) for run in runs), np.zeros(()))
            return to_host(values.T @ values)
        dense = values[:, : len(self.places)]
        sparse = Matrix(values, self.width, self.places, self.index)._sparse()
        gram: Floats = (sparse.T @ sparse).toarray(order="C")
        mixed = sparse.T @ dense
        gram[:, self.places] += mixed
        gram[self.places] += mixed.T
        gram[np.ix_(self.places, self.places)] += dense.T @ dense
        return gram

    def quadratic(self, form: Floats) -> Floats:
        """z F zᵀ for each row z, where F is the symmetric `form`."""
        if self.places is None or self.index is None:
            return np.asarray(np.einsum("ij,ij->i", self.times(form), self.values))
        dense, sparse = np.hsplit(self.values, [len(self.places)])
        result: Floats = np.einsum(
            "ij,ij->i", dense @ form[np.ix_(self.places, self.places)], dense
        )
        for at, entry in zip(self.index.T, sparse.T, strict=True):
            result += 2 * entry * np.einsum("ij,ij->i", form[:, self.places][at], dense)
            result += entry * np.einsum("ij,ij->i", form[at[:, None], self.index], sparse)
        return result

    def array(self) -> Floats:
        if self.places is None:
            return to_host(self.values)
        full: Floats = self._sparse().toarray()
        full[:, self.places] += self.values[:, : len(self.places)]
        return full

    def replaced(self, places: Ints, columns: Any) -> "Matrix":
        """The matrix with new columns at `places`. Its own values are overwritten."""
        if self.places is None or self.index is None:
            put(self.values, places, columns)
            return self
        known = np.isin(places, self.places)
        self.values[:, np.searchsorted(self.places, places[known])] = columns[:, known]
        if known.all():
            return self
        dense, sparse = np.hsplit(self.values, [len(self.places)])
        sparse[np.isin(self.index, places)] = 0.0
        values = np.hstack([dense, columns[:, ~known], sparse])
        return Matrix(values, self.width, np.append(self.places, places[~known]), self.index)

    def _sparse(self) -> Any:
        from scipy.sparse import csr_array

        assert self.index is not None
        rows, each = self.index.shape
        starts = np.arange(0, rows * each + 1, each)
        entries = self.values[:, -each:].ravel()
        return csr_array((entries, self.index.ravel(), starts), (rows, self.width))

    def multiply(self, values: Any, other: Any) -> Any:
        """`values`, laid out like this matrix's own, times `other`."""
        if self.places is None or self.index is None:
            # The product keeps the layout of `values`, so that later steps run along memory.
            by_columns = isinstance(values, np.ndarray) and values.flags.f_contiguous
            return (other.T @ values.T).T if by_columns else values @ other
        count = len(self.places)
        result = values[:, :count] @ other[self.places]
        for at, entry in zip(self.index.T, values[:, count:].T, strict=True):
            result += (other[at].T * entry).T
        return result


def put(values: Any, places: Ints, columns: Any) -> None:
    if isinstance(values, np.ndarray):
        run = places[-1] - places[0] == len(places) - 1
        values[:, slice(places[0], places[-1] + 1) if run else places] = columns
    else:
        for number, place in enumerate(places.tolist()):
            values[:, place] = columns[:, number]
