"""A summary's parts, and how they are set as text and as HTML."""

import html
import math
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import SupportsInt

from plsim.report import markup

WIDTH = 80


def number(value: float, digits: int = 3) -> str:
    """Significant digits, so that small units never round to zero."""
    if value == 0 or not math.isfinite(value):
        return f"{value + 0.0:g}"
    if 10**digits - 0.5 <= abs(value) < 1e6:
        return f"{value:.0f}"
    return f"{value:#.{digits}g}".rstrip(".")


def p_value(value: float) -> str:
    if value < 1e-300:
        return "<1e-300"
    return f"{value:.1e}" if value < 1e-3 else f"{value:.3f}"


def percent(level: float) -> str:
    return f"{100 * level:.10g}%"


def counted(count: SupportsInt, noun: str) -> str:
    return f"{int(count):,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """Spell out line breaks and terminal escapes that a user's names may hold."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


@dataclass(frozen=True)
class Section:
    """A table whose first column holds names, with remarks under it."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    remarks: Sequence[str] = ()


@dataclass(frozen=True, repr=False)
class Summary:
    """A report that prints as text, and shows as HTML in a notebook.

    Attributes
    ----------
    title : str
    facts : sequence of (label, value)
        The header.
    sections : sequence
        The tables, each with a title, headings, rows and remarks.
    notes : sequence of str
    """

    title: str
    facts: Sequence[tuple[str, str]]
    sections: Sequence[Section]
    notes: Sequence[str] = ()

    def as_text(self) -> str:
        """The report as plain text."""
        margin = max((len(label) for label, _ in self.facts), default=0) + 2
        header = [_wrap(value, label.ljust(margin)) for label, value in self.facts]
        blocks = [[self.title, *header], *map(_section_text, self.sections)]
        if self.notes:
            blocks.append(["Notes", *(_wrap(note, "- ") for note in self.notes)])
        return "\n\n".join("\n".join(filter(None, block)) for block in blocks if any(block))

    def as_html(self) -> str:
        """The report as an HTML fragment, with all names escaped."""
        facts = "".join(_tag("tr", _left("th", k) + _left("td", v)) for k, v in self.facts)
        parts = [_heading(self.title), _tag("table", facts), *map(_section_html, self.sections)]
        if self.notes:
            parts += [_heading("Notes"), _tag("ul", _each("li", self.notes))]
        # The classes keep Jupyter's MathJax away from names such as $x$.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def as_markdown(self) -> str:
        """The report as Markdown, with pipe tables."""
        return markup.markdown(self)

    def as_latex(self) -> str:
        """The report as a LaTeX fragment, which needs the package booktabs."""
        return markup.latex(self)

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html()

    def __contains__(self, text: str) -> bool:
        return text in self.as_text()


def _wrap(text: str, lead: str = "") -> str:
    return textwrap.fill(
        printable(text),
        WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _section_text(section: Section) -> list[str]:
    rows = [[printable(cell) for cell in row] for row in (section.headings, *section.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    # One very long name takes a line of its own rather than push every row off the screen.
    room = max(WIDTH + 20 - sum(widths[1:]) - 2 * len(widths), 20)
    first = max(len(row[0]) for row in rows if len(row[0]) <= room)
    lines = []
    for name, *cells in rows:
        lead = name.ljust(first) if len(name) <= first else f"{name}\n{' ' * first}"
        lines.append("  ".join([lead, *map(str.rjust, cells, widths[1:], strict=True)]).rstrip())
    lines.insert(1, "-" * len(lines[0]))
    return [section.title, *(lines if section.rows else ()), *map(_wrap, section.remarks)]


def _section_html(section: Section) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        return _tag("tr", _left(tag, cells[0]) + _each(tag, cells[1:]))

    body = "".join(row("td", cells) for cells in section.rows)
    table = _tag("table", _tag("thead", row("th", section.headings)) + _tag("tbody", body))
    return _heading(section.title) + (table if body else "") + _each("p", section.remarks)


def _tag(tag: str, markup: str) -> str:
    return f"<{tag}>{markup}</{tag}>"


def _each(tag: str, texts: Iterable[str]) -> str:
    return "".join(_tag(tag, html.escape(text)) for text in texts)


def _left(tag: str, text: str) -> str:
    return f'<{tag} style="text-align: left">{html.escape(text)}</{tag}>'


def _heading(text: str) -> str:
    return _tag("p", _each("strong", [text])) if text else ""
