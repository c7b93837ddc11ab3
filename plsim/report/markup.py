"""A summary as Markdown and as LaTeX. Users' names are escaped, so that they stay text."""

import re
from collections.abc import Sequence

lazy from plsim.report.layout import Section, Summary

LATEX = str.maketrans(
    {c: "\\" + c for c in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}"}  # these would be options of the line break before them
)


def markdown(summary: Summary) -> str:
    blocks = [f"**{_markdown(summary.title)}**"] if summary.title else []
    blocks.append("\n".join(f"- {label}: {_markdown(value)}" for label, value in summary.facts))
    for section in summary.sections:
        blocks += [f"**{_markdown(section.title)}**"] if section.title else []
        heading, *rows = ([_markdown(c) for c in row] for row in (section.headings, *section.rows))
        rule = [":--", *["--:"] * (len(heading) - 1)]
        blocks += ["\n".join(f"| {' | '.join(row)} |" for row in (heading, rule, *rows))] * bool(
            rows
        )
        blocks += map(_markdown, section.remarks)
    blocks.append("\n".join(f"- {_markdown(note)}" for note in summary.notes))
    return "\n\n".join(filter(None, blocks)) + "\n"


def latex(summary: Summary) -> str:
    blocks = [rf"\textbf{{{_latex(summary.title)}}}"] if summary.title else []
    blocks += [_latex(f"{label}: {value}") for label, value in summary.facts]
    for section in summary.sections:
        blocks += [rf"\textbf{{{_latex(section.title)}}}"] if section.title else []
        blocks += [_tabular(section)] if section.rows else []
        blocks += map(_latex, section.remarks)
    return "\n\n".join([*blocks, *map(_latex, summary.notes)]) + "\n"


def _tabular(section: Section) -> str:
    def line(cells: Sequence[str]) -> str:
        numbers = (re.sub("^-", "$-$", _latex(cell)) for cell in cells[1:])
        return " & ".join([_latex(cells[0]), *numbers]) + r" \\"

    start = rf"\begin{{tabular}}{{l{'r' * (len(section.headings) - 1)}}}"
    head = [start, r"\toprule", line(section.headings), r"\midrule"]
    return "\n".join([*head, *map(line, section.rows), r"\bottomrule", r"\end{tabular}"])


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$&~#])", r"\\\1", " ".join(text.split()))


def _latex(text: str) -> str:
    return " ".join(text.split()).translate(LATEX)
