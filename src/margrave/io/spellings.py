"""Numbers and dates as people write them."""

import math
import re
import unicodedata
from datetime import UTC, datetime

# In a column of numbers or dates these mean "missing". Among words they are words.
NO_NUMBER = ("NA", "N/A", "n/a", "na", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", "NaT")

ISO = "ISO 8601"
_DAYS = (
    *("%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%d %B %Y", "%B %d, %Y"),
    *("%d/%m/%y", "%m/%d/%y", "%d-%b-%y"),
)
_TIMES = "", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"
DATE_FORMATS = ISO, *(day + time for day in _DAYS for time in _TIMES)
# From here to 2068, spreadsheets and strptime put a two-digit year in different centuries.
DOUBTFUL_CENTURY = datetime(2030, 1, 1, tzinfo=UTC).timestamp()

_NUMBER = (
    r"(?P<sign>[-+]?)[$€£¥]? ?(?=[{mark}]?[0-9])"
    r"(?P<whole>[1-9][0-9]{{0,2}}(?:[{group} '][0-9]{{3}})+|[0-9]*)"
    r"(?:[{mark}](?P<fraction>[0-9]*))?(?P<exponent>[eE][-+]?[0-9]+)? ?(?P<unit>[%$€£¥]?)"
)
_NUMBERS = {
    mark: re.compile(_NUMBER.format(mark=mark, group=group)) for mark, group in (".,", ",.")
}
_DEBIT = re.compile(r"[$€£¥]? ?\(([^-+()]+)\)|[$€£¥] ?-([^-+()]+)")


def number(word: str, decimal_mark: str) -> float:
    """The value of a word such as `-1.5e3`, `$1,234.50`, `12 %` or the debit `(7)`, or NaN."""
    plain = word if word.isascii() else unicodedata.normalize("NFKC", word).replace("−", "-")
    match = _NUMBERS[decimal_mark].fullmatch(plain)
    if match is None:
        debit = _DEBIT.fullmatch(plain)
        return -number(debit[1] or debit[2], decimal_mark) if debit else math.nan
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
