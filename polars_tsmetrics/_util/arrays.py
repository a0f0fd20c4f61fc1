"""Sorting, searching and grouping for NumPy arrays. Groups run along the last axis."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, ParamSpec, TypeAlias, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

Integers: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
# NumPy sorts this many keys before Polars has started its query.
_FEW_KEYS = 3000


def quietly(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Without NumPy's warnings: NaN and inf are values here, which stand for null and infinite."""

    @functools.wraps(function)
    def quiet(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        with np.errstate(all="ignore"):
            return function(*args, **kwargs)

    return quiet


def blocks(length: int, size: int) -> list[slice]:
    return [slice(start, start + max(size, 1)) for start in range(0, length, max(size, 1))]


def physical(values: pl.Series) -> Integers:
    """Numbers or times as an array that sorts as they do."""
    if values.dtype.is_temporal():
        # The same as `to_physical`, which would run a query.
        return values.cast(pl.Int32 if values.dtype == pl.Date else pl.Int64).to_numpy()
    return (values if values.dtype.is_numeric() else values.to_physical()).to_numpy()


def fold_times(times: pl.Series) -> Integers:
    """As `physical`, with the earliest time for a null.

    Where rows are counted, a fold before its series' first row has no cutoff.
    """
    if times.has_nulls():
        times = times.to_physical().fill_null(strategy="min").fill_null(0)
    return physical(times)


def pack(*keys: Integers) -> Integers:
    """One integer per element, which sorts as its keys do, the first key first."""
    packed = None
    capacity = 1
    for key in keys:
        low, high = (key.min().item(), key.max().item()) if len(key) else (0, 0)
        if not isinstance(low, int) or capacity * (high - low + 1) >= 2**62 or high >= 2**63:
            distinct, key = np.unique(key, return_inverse=True)
            low = 0
            high = len(distinct) - 1
        offsets = np.subtract(key, low, dtype=np.int64, casting="unsafe")
        packed = offsets if packed is None else packed * (high - low + 1) + offsets
        capacity *= high - low + 1
    return np.asarray(packed)


def sort_order(key: Integers) -> Integers | None:
    """The stable order of the elements; None if they are in order already."""
    if (key[1:] >= key[:-1]).all():
        return None
    if key.dtype.kind in "iu" and key.min() >= 0 and key.max() < 2**16:
        # NumPy sorts such small numbers in linear time.
        return np.argsort(key.astype(np.min_scalar_type(key.max())), kind="stable")
    if len(key) < _FEW_KEYS:
        return np.argsort(key, kind="stable")
    order = pl.Series(key).to_frame("key").select(pl.arg_sort_by("key", maintain_order=True))
    return order.to_series().to_numpy()


def numbered(key: Integers) -> tuple[Integers, Integers]:
    """The distinct values of a key of 0 or more, and the place of each element among them."""
    if key.max() > 4 * len(key):
        return np.unique(key, return_inverse=True)
    # Few enough to be counted off, which beats sorting.
    is_present = np.zeros(key.max() + 1, bool)
    is_present[key] = True
    return np.flatnonzero(is_present), (np.cumsum(is_present) - 1)[key]


def search_sorted(
    keys: Sequence[Integers], wanted: Sequence[Integers], side: Literal["left", "right"]
) -> Integers:
    """`np.searchsorted` for elements that are sorted by several keys."""
    packed = pack(*map(np.concatenate, zip(keys, wanted, strict=True)))
    return np.searchsorted(packed[: len(keys[0])], packed[len(keys[0]) :], side)


def sum_by(codes: Integers, values: Floats, n: int) -> Floats:
    """The sum for each of the codes 0 to n - 1."""
    return np.asarray(np.bincount(codes, values, n), np.float64)


def ranges(starts: Integers, sizes: Integers) -> Integers:
    """`arange(start, start + size)` for each pair, end to end."""
    shifts = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
    return np.asarray(np.add(shifts, np.arange(len(shifts)), out=shifts))


def changes(key: Integers) -> Flags:
    """True for the first element, and where one differs from the one before."""
    flags = np.ones(len(key), bool)
    np.not_equal(key[1:], key[:-1], out=flags[1:])
    return flags


@dataclass(frozen=True, eq=False)
class Groups:
    """A partition of an array's elements, in the order of their keys."""

    bounds: Integers
    """Where each group starts among the sorted elements, and where the last one ends."""
    order: Integers | None = None
    """The order that sorts the elements, unless they come sorted."""

    @classmethod
    def of(cls, *keys: Integers) -> "Groups":
        key = keys[0] if len(keys) == 1 else pack(*keys)
        order = sort_order(key)
        starts = np.flatnonzero(changes(key if order is None else key[order]))
        return cls(np.append(starts, len(key)), order)

    @classmethod
    def of_sizes(cls, sizes: Integers) -> "Groups":
        return cls(np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)]))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @cached_property
    def sizes(self) -> Integers:
        return self.bounds[1:] - self.bounds[:-1]

    @cached_property
    def firsts(self) -> Integers:
        """The index of each group's first element."""
        return self.bounds[:-1] if self.order is None else self.order[self.bounds[:-1]]

    @cached_property
    def codes(self) -> Integers:
        """The number of each element's group."""
        codes = np.repeat(np.arange(len(self)), self.sizes)
        if self.order is not None:
            codes[self.order] = codes.copy()
        return codes

    def broadcast(self, values: NDArray[Any]) -> NDArray[Any]:
        """Each group's value, for each of its elements."""
        if self.order is None:
            return values if self.common_size == 1 else np.repeat(values, self.sizes, axis=-1)
        return values.take(self.codes, axis=-1)

    def sum(self, values: NDArray[Any]) -> Floats:
        if self.common_size == 1:
            return self._sorted(values).astype(np.float64, copy=False)
        values = self._sorted(values).astype(np.float64, copy=False)
        if self.common_size:
            # Several times as fast as `reduceat` on short groups.
            table = values.reshape(*values.shape[:-1], len(self), self.common_size)
            return np.asarray(np.einsum("...i->...", table))
        return np.add.reduceat(values, self.bounds[:-1], axis=-1)

    def max(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.maximum.reduceat(self._sorted(values), self.bounds[:-1], axis=-1)

    def padded(self, values: NDArray[Any]) -> Floats:
        """With an axis for the groups, and one for their elements that is filled up with 0."""
        table = np.zeros((*values.shape[:-1], len(self), self.sizes.max()))
        group = np.repeat(np.arange(len(self)), self.sizes)
        table[..., group, np.arange(len(group)) - self.bounds[group]] = self._sorted(values)
        return table

    def cumsum(self, values: Floats) -> Floats:
        """The running sum within each group, for elements that come sorted."""
        if self.common_size:
            return np.cumsum(values.reshape(-1, self.common_size), axis=1).reshape(values.shape)
        # Each group on its own, so that a large one leaves no rounding in the next.
        sums = pl.DataFrame({str(i): v for i, v in enumerate(values.reshape(-1, values.shape[-1]))})
        return (
            sums.select(pl.all().cum_sum().over(pl.lit(self.codes)))
            .to_numpy()
            .T.reshape(values.shape)
        )

    def _sorted(self, values: NDArray[Any]) -> NDArray[Any]:
        return values if self.order is None else values.take(self.order, axis=-1)

    @cached_property
    def common_size(self) -> int | None:
        """The size of the groups, if they all have the same."""
        return int(self.sizes[0]) if len(self) and (self.sizes == self.sizes[0]).all() else None
