"""Cross-validated searches that share work between their fits."""

from margrave.search.cv import SearchCV

__all__ = ["SearchCV"]
