"""Pictures, in the manner of scikit-learn's displays. They need the extra `margrave[plot]`."""

from margrave.plot.search import SearchDisplay
from margrave.plot.trade_off import TradeOffDisplay

__all__ = ["SearchDisplay", "TradeOffDisplay"]
