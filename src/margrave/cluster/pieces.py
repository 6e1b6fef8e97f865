"""Dask arrays and data frames as runs of whole rows."""

import functools
import itertools
import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import dask.array as da
import dask.utils
import numpy as np
from dask.delayed import Delayed, delayed
from dask.task_spec import Alias, Task

from margrave.cluster.tasks import active_client, compute, setting
from margrave.estimator.base import is_dask


class Miscounted(ValueError):
    """A piece did not have the rows that were expected."""

    def __str__(self) -> str:
        return (
            "A partition changed its shape between two passes. The rows are read more than once, "
            "so persist data whose computation is not repeatable."
        )


def repeatably() -> AbstractContextManager[None]:
    """X and y are read in separate passes, which must cut and order the rows alike."""
    shuffle = {} if active_client() else {"dataframe.shuffle.method": "tasks"}
    return setting({"optimization.tune.active": False, **shuffle})


class Pieces:
    """The row partitions of a Dask collection."""

    def __init__(self, data: Any) -> None:
        self._sizes: Sequence[int] | None = None
        if isinstance(data, da.Array):
            if math.isnan(sum(data.shape[1:])):
                data = data.copy().compute_chunk_sizes()
            data = data.rechunk(dict.fromkeys(range(1, data.ndim), -1))
            self.tasks: list[Delayed] = data.to_delayed().ravel().tolist()
            self._sizes = None if math.isnan(data.shape[0]) else data.chunks[0]
        elif hasattr(type(data), "iloc") or hasattr(type(data), "to_frame"):
            with repeatably():
                self.tasks = data.to_delayed()
        else:
            raise TypeError(f"Expected a Dask array or data frame, not a {type(data).__name__}.")

    @functools.cached_property
    def inputs(self) -> list[Delayed | Task]:
        """The pieces as arguments. One that is only read goes inside the task that uses it.

        Apart, the two tasks may run on different workers, and the whole piece would travel.
        """
        graph = dask.utils.ensure_dict(self.tasks[0].dask)

        def inlined(piece: Delayed) -> Delayed | Task:
            node = graph.get(piece.key)
            node = graph.get(node.target) if isinstance(node, Alias) else node
            return node if isinstance(node, Task) and not node.dependencies else piece

        return list(map(inlined, self.tasks))

    def in_fixed_order(self) -> Pieces:
        if any(isinstance(key, tuple) and "partd" in key[0] for key in self.tasks[0].dask):
            raise ValueError(
                "These rows come from a shuffle on disk, which orders them differently in each "
                "pass, so they cannot be matched to their targets. Call persist() on the data "
                "frame before taking X and y from it."
            )
        return self

    def sizes(self, like: Pieces | None = None) -> Sequence[int]:
        """The rows of each piece. Counting takes a pass, which a guess from `like` may spare."""
        if self._sizes is None and like is not None and len(like.tasks) == len(self.tasks):
            return like.sizes()
        if self._sizes is None:
            self._sizes = compute([delayed(np.size)(piece, 0) for piece in self.inputs])
        return self._sizes


def example(X: Any) -> Any:
    """A row of zeros with X's columns, on which an estimator can check them without a pass."""
    if X.ndim != 2:
        raise ValueError(f"Expected rows of features in two dimensions, but X has {X.ndim}.")
    if math.isnan(X.shape[1]):
        X = X.copy().compute_chunk_sizes()
    row = np.zeros((1, X.shape[1]))
    return row if isinstance(X, da.Array) else type(X._meta)(row, columns=X.columns)


def indexable(X: Any) -> da.Array:
    """X as an array whose rows can be picked by number."""
    pieces, width = Pieces(X).in_fixed_order(), example(X).shape[1]
    is_array = isinstance(X, da.Array)
    blocks = pieces.tasks if is_array else [delayed(np.asarray)(x, float) for x in pieces.tasks]
    like = X._meta if is_array else np.empty((0, 0))
    sized = zip(blocks, pieces.sizes(), strict=True)
    return da.concatenate([da.from_delayed(x, (size, width), meta=like) for x, size in sized])


def aligned(X: Any, y: Any, weights: Any, *, guess: bool) -> list[tuple[int, Any, Any, Any]]:
    """Each piece of X with its size, its targets and its weights, matched by position.

    With `guess`, X may be taken to be cut as y is. Whoever reads it must then check the size.
    """
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    X, y, weights = (
        Pieces(each).in_fixed_order() if is_dask(each) else each for each in (X, y, weights)
    )
    sizes = X.sizes(y if guess and isinstance(y, Pieces) else None)
    if sum(sizes) == 0:
        raise ValueError("X has no rows.")
    is_uniform = weights is None or np.isscalar(weights)
    weights = [weights] * len(sizes) if is_uniform else _cut(weights, sizes, "sample_weight")
    return list(zip(sizes, X.inputs, _cut(y, sizes, "y"), weights, strict=True))


def _cut(values: Any, sizes: Sequence[int], name: str) -> list[Delayed]:
    if isinstance(values, Pieces):
        tasks, lengths = values.tasks, values.sizes()
    else:
        values = values if hasattr(values, "iloc") else np.asarray(values)
        tasks, lengths = [delayed(values, traverse=False)], [len(values)]
    if sum(lengths) != sum(sizes):
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {sum(sizes)} and {sum(lengths)}."
        )
    if list(lengths) == list(sizes):
        return tasks
    starts, cuts = np.cumsum([0, *lengths]), []
    for start, end in itertools.pairwise(np.cumsum([0, *sizes])):
        first = min(np.searchsorted(starts, start, "right"), len(tasks)) - 1
        last = max(np.searchsorted(starts, end), first + 1)
        cuts.append(delayed(_span)(tasks[first:last], start - starts[first], end - starts[first]))
    return cuts


def _span(pieces: list[Any], start: int, end: int) -> Any:
    if len(pieces) == 1:
        return getattr(pieces[0], "iloc", pieces[0])[start:end].copy()
    return np.concatenate([np.asarray(piece) for piece in pieces])[start:end].copy()
