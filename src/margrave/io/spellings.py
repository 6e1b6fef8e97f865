"""Numbers and dates as people write them."""

from __future__ import annotations

import math
import re
import unicodedata
from datetime import UTC, datetime

# In a column of numbers or dates these mean "missing". Among words they are words.
NO_NUMBER = ("NA", "N/A", "n/a", "na", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", "NaT")

ISO = "ISO 8601"
_DAYS = "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d %b %Y", "%b %d, %Y"
DATE_FORMATS = ISO, *(day + time for day in _DAYS for time in ("", " %H:%M", " %H:%M:%S"))

_NUMBER = (
    r"(?P<sign>[-+]?)[$€£¥]? ?(?=[{mark}]?[0-9])"
    r"(?P<whole>[1-9][0-9]{{0,2}}(?:[{group} '][0-9]{{3}})+|[0-9]*)"
    r"(?:[{mark}](?P<fraction>[0-9]*))?(?P<exponent>[eE][-+]?[0-9]+)? ?(?P<unit>[%$€£¥]?)"
)
_NUMBERS = {
    mark: re.compile(_NUMBER.format(mark=mark, group=group)) for mark, group in (".,", ",.")
}


def number(word: str, decimal_mark: str) -> float:
    """The value of a word such as `-1.5e3`, `$1,234.50` or `12 %`, or NaN."""
    plain = word if word.isascii() else unicodedata.normalize("NFKC", word).replace("−", "-")
    match = _NUMBERS[decimal_mark].fullmatch(plain)
    if match is None:
        return math.nan
    sign, whole, fraction, exponent, unit = match.groups("")
    value = float(f"{sign}{re.sub('[^0-9]', '', whole)}.{fraction}{exponent}")
    return value / 100 if unit == "%" else value


def seconds(word: str, form: str) -> float:
    """The seconds from 1970 to a date in the given format, or NaN. No time zone means UTC."""
    try:
        when = datetime.fromisoformat(word) if form == ISO else datetime.strptime(word, form)
    except ValueError:
        return math.nan
    return (when if when.tzinfo else when.replace(tzinfo=UTC)).timestamp()
