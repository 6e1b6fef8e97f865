"""Data for the tests of the cluster, and awkward ways to cut it."""

from itertools import pairwise

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask import delayed


def problem(rows, classes=2, noise=0.05, seed=0):
    """Rows sorted by label, so that most partitions lack a class."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 4)) * [1, 1, 2, 0.5] + [0, 3, 0, 1]
    height = X[:, 0] + np.sin(X[:, 2]) + noise * random.normal(size=rows)
    y = np.digitize(height, np.quantile(height, np.arange(1, classes) / classes))
    order = np.argsort(y, kind="stable")
    return X[order], y[order]


def uneven(rows):
    return 0, rows // 2, 1, 0, rows // 7, rows - rows // 2 - 1 - rows // 7, 0


def array(values, sizes=None, columns=-1):
    sizes = sizes or uneven(values.shape[0])
    return da.from_array(values, (sizes, columns)[: values.ndim], asarray=False)


def frame(table, sizes=None):
    """A Dask frame or series, whose partitions' lengths are unknown."""
    ends = np.cumsum([0, *(sizes or uneven(len(table)))])
    parts = [delayed(table.iloc[start:end]) for start, end in pairwise(ends)]
    return dd.from_delayed(parts, table.iloc[:0])


def named(X):
    return pd.DataFrame(X, columns=list("abcd"))
