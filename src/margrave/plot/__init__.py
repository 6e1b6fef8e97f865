"""Pictures, in the manner of scikit-learn's displays. They need the extra `margrave[plot]`."""

from margrave.plot.decision import DecisionDisplay
from margrave.plot.reduction import ReductionDisplay
from margrave.plot.search import SearchDisplay
from margrave.plot.trade_off import TradeOffDisplay

__all__ = ["DecisionDisplay", "ReductionDisplay", "SearchDisplay", "TradeOffDisplay"]
