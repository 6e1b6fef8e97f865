"""The compiled scanner of LIBSVM's lines: some plain numbers, then `index:value` pairs."""

import numpy as np

from margrave.runtime.jit import compiled, inlined

MOST_INDEX = 2**31 - 2
PLAIN = -1  # the index given to a number that has none
BAD_NUMBER, BAD_PAIR, HUGE_INDEX, UNORDERED = 1, 2, 3, 4

_NEWLINE, _SPACE, _TAB, _HASH, _COLON, _PLUS, _MINUS, _POINT, _ZERO, _E = b"\n \t#:+-.0e"
_LOWER_CASE = 32
_POWERS = np.array([float(10**power) for power in range(23)])  # all that float64 holds exactly
_EXACT = 2**53


@compiled
def scan(
    text: np.ndarray,
    n_plain: int,
    indices: np.ndarray,
    values: np.ndarray,
    ends: np.ndarray,
    deferred: np.ndarray,
) -> tuple[int, int, int]:
    """Scan text that ends in a newline, and note in `ends` the count of numbers after each line.

    A number that one float operation cannot round correctly is stored as NaN, and its text is
    appended to `deferred`. Returns the fault or 0, where it lies, and the bytes deferred.
    """
    at = count = line = line_start = n_deferred = 0
    previous = PLAIN
    while at < len(text):
        if text[at] == _SPACE or text[at] == _TAB:
            at += 1
        elif text[at] == _HASH:
            while text[at] != _NEWLINE:
                at += 1
        elif text[at] == _NEWLINE:
            if 0 < count - line_start < n_plain:
                return BAD_NUMBER, at, 0
            ends[line] = line_start = count
            at, line, previous = at + 1, line + 1, PLAIN
        else:
            word = start = at
            if count - line_start >= n_plain:
                index, at = _digits(text, at, 0)
                if at == word or text[at] != _COLON:
                    return BAD_PAIR, word, 0
                if index > MOST_INDEX:
                    return HUGE_INDEX, word, 0
                if index <= previous:
                    return UNORDERED, word, 0
                previous, start = index, at + 1
            value, at = _number(text, start)
            if at == start or (text[at] > _SPACE and text[at] != _HASH):
                return BAD_NUMBER, word, 0
            if np.isnan(value):
                for position in range(start, at + 1):
                    deferred[n_deferred] = text[position] if position < at else _SPACE
                    n_deferred += 1
            indices[count], values[count] = previous, value
            count += 1
    return 0, at, n_deferred


@inlined
def _digits(text: np.ndarray, at: int, whole: int) -> tuple[int, int]:
    """Append the digits at `at` to `whole`, which stops growing once it is past 2**53."""
    while _ZERO <= text[at] <= _ZERO + 9:
        if whole <= _EXACT:
            whole = 10 * whole + int(text[at]) - _ZERO
        at += 1
    return whole, at


@inlined
def _sign(text: np.ndarray, at: int) -> tuple[int, int]:
    if text[at] == _MINUS:
        return -1, at + 1
    return 1, at + (text[at] == _PLUS)


@inlined
def _number(text: np.ndarray, start: int) -> tuple[float, int]:
    """The decimal number at `start` (Clinger, 1990) and its end, which is `start` for none."""
    sign, first = _sign(text, start)
    mantissa, at = _digits(text, first, 0)
    n_digits, power = at - first, 0
    if text[at] == _POINT:
        first = at + 1
        mantissa, at = _digits(text, first, mantissa)
        n_digits, power = n_digits + at - first, first - at
    if n_digits == 0:
        return 0.0, start
    if text[at] | _LOWER_CASE == _E:
        exponent_sign, first = _sign(text, at + 1)
        exponent, at = _digits(text, first, 0)
        if at == first:
            return 0.0, start
        power += exponent_sign * exponent
    if mantissa > _EXACT or abs(power) >= len(_POWERS):
        return np.nan, at
    size = mantissa * _POWERS[power] if power >= 0 else mantissa / _POWERS[-power]
    return sign * size, at
