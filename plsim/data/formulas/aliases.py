"""Identifiers that stand in for the columns' names, whatever those hold."""

import keyword
import re
from collections.abc import Collection

_PIECE = re.compile(
    r"""(?<![\w.])Q\(\s*(?P<quote>['"])(?P<quoted>.*?)(?P=quote)\s*\)"""
    r"""|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
    r"|`(?P<ticked>[^`]*)`"
    r"|(?P<word>[\w.]+)(?=(?P<use>\s*\(|\s*=(?!=))?)"
)
_ALIAS = re.compile(r"_column\d+_")
#: Words that keep their meaning in an expression, even if a column is named so.
_RESERVED = re.compile(r"\d*|and|or|not|in|is|if|else|for|lambda|None|True|False")


class Aliases:
    """Python cannot read `yield` or `PM2.5` as a name, and takes two spellings of µg for one; and
    a column named `log` must not hide the function.
    """

    def __init__(self, labels: Collection[str]) -> None:
        self._labels = set(labels)
        self._known: dict[tuple[str, bool], str] = {}
        self._columns: dict[str, str] = {}
        self._spellings: dict[str, str] = {}

    def of(self, label: str, spelling: str = "", quoted: bool = False) -> str:
        alias = self._known.setdefault((label, quoted), f"_column{len(self._known)}_")
        is_plain = label.isidentifier() and not keyword.iskeyword(label)
        self._columns[alias] = label
        self._spellings.setdefault(alias, spelling or (label if is_plain else f"`{label}`"))
        return alias

    def column(self, name: str) -> str | None:
        return self._columns.get(name)

    def hide(self, formula: str) -> str:
        return _PIECE.sub(self._hide, formula)

    def restore(self, text: str) -> str:
        return _ALIAS.sub(lambda alias: self._spellings.get(alias[0], alias[0]), text)

    def _hide(self, piece: re.Match[str]) -> str:
        if piece["quoted"] is not None:
            return f"Q({self.of(piece['quoted'], repr(piece['quoted']), quoted=True)})"
        if piece["ticked"] is not None:
            return self.of(piece["ticked"])
        use, parts = (piece["use"] or "").strip(), (piece["word"] or "").split(".")
        if use == "=" or (parts[0] == "np" and use) or _RESERVED.fullmatch(parts[0]):
            return piece[0]
        # The longest name wins, as Sepal.Length does in Sepal.Length.abs().
        for count in range(len(parts) - (use == "("), 0, -1):
            if (label := ".".join(parts[:count])) in self._labels:
                return ".".join([self.of(label, label), *parts[count:]])
        return piece[0]
