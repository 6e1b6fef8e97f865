"""Score against time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from margrave.plot.style import Display, plain, series

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MARK: dict[str, Any] = {"ls": "", "ms": 9, "mew": 1.5, "alpha": 0.7}  # near ties show through


class TradeOffDisplay(Display):
    """Each method's score against its time, with a line through those that none beats on both.

    Parameters
    ----------
    names : sequence of str
        The methods.
    seconds, scores : array of shape (n_methods,)
        A greater score is better. A method with NaN in either is named but not drawn.
    score_name : str, default='Accuracy'
        The label of the vertical axis.
    cut_short : array of bool, default=None
        The methods that were stopped early. Their marks are hollow.

    Attributes
    ----------
    ax_, figure_, points_, frontier_
        The axes, the figure, each method's mark and the line, after `plot`.
    """

    def __init__(
        self,
        names: Sequence[str],
        seconds: ArrayLike,
        scores: ArrayLike,
        *,
        score_name: str = "Accuracy",
        cut_short: ArrayLike | None = None,
    ) -> None:
        self.names, self.score_name = list(names), score_name
        self.seconds, self.scores = np.asarray(seconds, float), np.asarray(scores, float)
        self.cut_short = np.asarray([False] * len(names) if cut_short is None else cut_short, bool)
        if {self.seconds.shape, self.scores.shape, self.cut_short.shape} != {(len(names),)}:
            raise ValueError("seconds, scores and cut_short must each have one value for each name")
        if (self.seconds <= 0).any():
            raise ValueError("seconds must be above zero, as their axis is logarithmic")

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the methods. The legend lists them from the best score down."""
        drawn = np.isfinite(self.seconds) & np.isfinite(self.scores)
        if not drawn.any():
            raise ValueError("there is nothing to draw: no method has both a time and a score")
        ax = self._begin(ax)
        order = np.lexsort((-self.scores, self.seconds))
        order = order[drawn[order]]
        unbeaten = order[self.scores[order] >= np.maximum.accumulate(self.scores[order])]
        corners = self.seconds[unbeaten], self.scores[unbeaten]
        [self.frontier_] = ax.step(*corners, where="post", color="0.6", linewidth=1)

        self.points_, labels = [], []
        for i, name in enumerate(self.names):
            fill = "none" if self.cut_short[i] else "full"
            point = (self.seconds[i], self.scores[i]) if drawn[i] else ([], [])
            self.points_ += ax.plot(*point, **_MARK, fillstyle=fill, **series(i))
            note = " (cut short)" if self.cut_short[i] else "" if drawn[i] else " (no result)"
            labels.append(plain(name) + note)
        ranking = np.argsort(-self.scores, kind="stable")
        entries = [self.points_[i] for i in ranking], [labels[i] for i in ranking]
        ax.legend(*entries, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        ax.set(xscale="log", xlabel="Time to fit (s)", ylabel=plain(self.score_name))
        _tick_in_plain_numbers(ax)
        ax.grid(color="0.92")
        return self


def _tick_in_plain_numbers(ax: Axes) -> None:
    from matplotlib.ticker import LogLocator, NullFormatter

    low, high = ax.get_xlim()
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
