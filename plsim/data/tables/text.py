"""Whether a column of text holds numbers, labels, or something that is neither."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from plsim.data.tables.arrays import parse_number
from plsim.support.messages import Message, compose, row_names
from plsim.support.types import Floats, Ints

#: Text with more distinct values than this, in over half of the rows, is not a category.
FEW_LEVELS = 10
#: Nor is text with more distinct dates or amounts than this.
FEW_AMOUNTS = 20

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|(?:19|20)\d\d[-/][01]\d|\d\d?/\d{4}"
    rf"|(?:\d\d?[-/. ]*)?{_MONTH}[-/ ]*(?:\d\d?,? )?\d{{1,4}}|\d\d?[-/. ]*{_MONTH}"
)
_TIME = r"\d\d?:\d\d[-+:.\d ]*(?:[a-z]{1,4})?"
_AMOUNT = r"([-+\u2212]?[.,]?\d(?:[\d.,'\s]*\d)?)"
_CURRENCY = r"[-+]?(?:[a-z]{0,2}[$£¥\u20a0-\u20bf]|usd|eur|gbp|chf)\s*"
_UNIT = r"\s*(?:[^\W\d_]|[%‰°/$£¥\u20a0-\u20bf\u2103])\D{0,15}[23]?"
#: Each pattern captures the part that varies, so that classes 1A to 9F count as nine amounts.
MEASUREMENTS = {
    "dates or times": rf"((?:{_DAY})(?:[ T,]+{_TIME})?|{_TIME})",
    "numbers with a unit or a percent sign": _AMOUNT + _UNIT,
    "amounts of money": _CURRENCY + _AMOUNT,
    "numbers with a decimal comma or grouped digits": _AMOUNT,
}
DECLARE = Message("make it categorical", "name it in --categorical")
OTHERWISE = compose(
    Message("leave it out", "leave it out with --exclude"), ", convert it to numbers, or ", DECLARE
)


def as_numbers(name: str, values: list[Any], codes: Ints, may_be_factor: bool) -> Floats | None:
    """An encoded column of text or objects as numbers, or None if it is a real category."""
    numbers = [parse_number(value) for value in values]
    is_text = np.array([*(number is None for number in numbers), False])
    if not is_text.any():
        return np.array([*numbers, np.nan])[codes]
    row = int(is_text[codes].argmax())
    value = values[codes[row]]
    # Among words, "Inf" and "Nan" are words too.
    finite = sum(number is not None and math.isfinite(number) for number in numbers)
    if not may_be_factor or is_text.sum() <= finite:
        remedy = Message("; correct it", "; correct it, pass --na if it marks a missing value")
        hint = (
            compose(remedy, ", or ", DECLARE) if may_be_factor else Message("", remedy.command_line)
        )
        where = row_names([row])
        raise ValueError(
            compose(f"{name} holds {value!r} in ", where, ", which is not a number", hint)
        )
    if not isinstance(value, str):
        raise ValueError(f"{name} has the type {type(value).__name__}; convert it to real numbers")
    kind = _measurement(values)
    if kind or len(values) > max(FEW_LEVELS, len(codes) / 2):
        found = (
            f"{name} holds {len(values)} different texts in {len(codes)} rows, such as {value!r}"
        )
        raise ValueError(compose(found, f", which look like {kind or 'identifiers'}; ", OTHERWISE))
    return None


def _measurement(values: Sequence[Any]) -> str | None:
    """What most of the values look like, if they are too many to be the levels of a factor."""
    for kind, pattern in MEASUREMENTS.items() if len(values) > FEW_AMOUNTS else ():
        form = re.compile(pattern, re.IGNORECASE)
        found = [match[1] for value in values if (match := form.fullmatch(str(value).strip()))]
        if 2 * len(found) > len(values) and len(set(found)) > FEW_AMOUNTS:
            return kind
    return None
