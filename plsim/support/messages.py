"""Errors and warnings that name their cause."""

import difflib
import inspect
import math
import numbers
import warnings
from collections.abc import Collection, Sequence


class ConvergenceWarning(UserWarning):
    """The chosen fit did not converge, or selected as many terms as the rows allow."""


class ExtrapolationWarning(UserWarning):
    """A prediction lies beyond the range of the fitted index."""


class Message(str):
    """The text of an error or a note, with the wording that the command line gives it.

    Raise it as it is, `ValueError(compose(...))`: an f-string keeps only the library's wording.
    """

    command_line: str

    def __new__(cls, library: str, command_line: str = "") -> Message:
        message = super().__new__(cls, library)
        message.command_line = command_line
        return message


def for_command_line(text: object) -> str:
    return text.command_line if isinstance(text, Message) else str(text)


def compose(*parts: str) -> Message:
    return Message("".join(parts), "".join(map(for_command_line, parts)))


def keyword(name: str, value: str | None = None) -> Message:
    """A keyword, which on the command line is the option of the same name."""
    option = "--" + name.replace("_", "-")
    if value is None:
        return Message(f"{name}=", option)
    return Message(f'{name}="{value}"', f"{option} {value}")


def row_names(rows: Sequence[int]) -> Message:
    """Python counts rows from 0, and the reader of a file from 1."""
    word = "rows" if len(rows) > 1 else "row"
    from_one = [row + 1 for row in rows]
    return Message(f"{word} {listing(rows)}", f"data {word} {listing(from_one)}")


def warn(message: str, category: type[Warning]) -> None:
    """Warn, pointing at the first caller outside plsim."""
    frame, depth = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").split(".")[0] == "plsim":
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, category, stacklevel=depth)


def listing(names: Sequence[object], limit: int = 8) -> str:
    shown = ", ".join(repr(name) for name in names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit} more"


def unknown(kind: str, value: object, known: Sequence[str]) -> ValueError:
    nearest = difflib.get_close_matches(str(value), known) if len(known) > 8 else []
    hint = f"the nearest are {listing(nearest)}" if nearest else f"choose from {listing(known)}"
    return ValueError(f"unknown {kind} {value!r}; {hint}")


def check_choice(kind: str, value: object, allowed: Collection[str]) -> None:
    if not isinstance(value, str) or value not in allowed:
        raise unknown(kind, value, list(allowed))


def is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


def check_level(level: float) -> None:
    if not (is_number(level) and 0 < level < 1):
        raise ValueError(f"level must lie strictly between 0 and 1, such as 0.95; got {level!r}")
