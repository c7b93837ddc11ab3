"""Identifiers that stand in for the columns' names, whatever those hold.

Python cannot read `yield` or `PM2.5` as a name, and takes two spellings of µg for one; and a column
named `log` must not hide the function. An alias spells its column's name in hexadecimal.
"""

import keyword
import re
from collections.abc import Collection

_PIECE = re.compile(
    r"""(?<![\w.])Q\(\s*(?P<quote>['"])(?P<quoted>.*?)(?P=quote)\s*\)"""
    r"""|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
    r"|`(?P<ticked>[^`]*)`"
    r"|(?P<word>[\w.]+)(?=(?P<use>\s*\(|\s*=(?!=))?)"
)
_ALIAS = re.compile(r"(\bQ\()?_column((?:[0-9a-f]{2})*)_")
#: Words that keep their meaning in an expression, even if a column is named so.
_RESERVED = re.compile(r"\d*|and|or|not|in|is|if|else|for|lambda|None|True|False")


def alias_of(label: str) -> str:
    return f"_column{label.encode().hex()}_"


def label_of(name: str) -> str | None:
    alias = _ALIAS.fullmatch(name)
    return bytes.fromhex(alias[2]).decode() if alias else None


def with_aliases(formula: str, labels: Collection[str]) -> str:
    def hide(piece: re.Match[str]) -> str:
        if piece["quoted"] is not None:
            return f"Q({alias_of(piece['quoted'])})"
        if piece["ticked"] is not None:
            return alias_of(piece["ticked"])
        use, parts = (piece["use"] or "").strip(), (piece["word"] or "").split(".")
        if use == "=" or (parts[0] == "np" and use) or _RESERVED.fullmatch(parts[0]):
            return piece[0]
        # The longest name wins, as Sepal.Length does in Sepal.Length.abs().
        for count in range(len(parts) - (use == "("), 0, -1):
            if (label := ".".join(parts[:count])) in labels:
                return ".".join([alias_of(label), *parts[count:]])
        return piece[0]

    return _PIECE.sub(hide, formula)


def with_labels(text: str, formula: str = "") -> str:
    """Each column as the formula writes it, but a plain name without backticks."""

    def spell(alias: re.Match[str]) -> str:
        label = bytes.fromhex(alias[2]).decode()
        if alias[1]:
            return f"Q({label!r}"
        is_plain = label.isidentifier() and not keyword.iskeyword(label)
        return f"`{label}`" if f"`{label}`" in formula and not is_plain else label

    return _ALIAS.sub(spell, text)
