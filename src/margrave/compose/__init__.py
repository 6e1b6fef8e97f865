"""Classifiers built from the exact SVC: on fewer rows, or cell by cell."""

from margrave.compose.local import LocalSVC
from margrave.compose.reduced import ReducedSVC

__all__ = ["LocalSVC", "ReducedSVC"]
