"""A share of a job's time, for preparatory work that must leave the rest to what follows."""

from margrave.runtime.job import time_left


class Allowance:
    """A third of the time that is left now. Without a deadline it is never spent."""

    def __init__(self) -> None:
        self._reserved = time_left() * 2 / 3

    def is_spent(self) -> bool:
        return time_left() < self._reserved

    def check(self) -> None:
        if self.is_spent():
            raise TimeoutError("max_time leaves too little time for this step.")
