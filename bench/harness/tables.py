"""The lines that rows produce. Quantities print with their units, and are plain numbers in JSON."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


class Seconds(float):
    def __str__(self) -> str:
        size = abs(self)
        unit, name = (1, "s") if size >= 1 else (1e-3, "ms") if size >= 1e-3 else (1e-6, "us")
        return f"{_rounded(self / unit)} {name}"


class Bytes(float):
    def __str__(self) -> str:
        return f"{_rounded(self / 1e6)} MB"


class Ratio(float):
    def __str__(self) -> str:
        return f"{_rounded(self)} x"


class Table(NamedTuple):
    title: str
    note: str


class Line(NamedTuple):
    table: Table
    cells: dict[str, Any]


def figures_table(rows: Iterable[tuple[str, Iterable[dict[str, float]]]]) -> None:
    """Print each design's mean records as they come, with their errors in thousandths."""
    for k, (name, found) in enumerate(rows):
        records = list(found)
        if k == 0:
            print("| design | " + " | ".join(records[0]) + " |")
            print("|---" * (len(records[0]) + 1) + "|")
        values = np.array([list(record.values()) for record in records], float)
        errors = 1000 * values.std(axis=0, ddof=1) / np.sqrt(len(values))
        means = zip(values.mean(axis=0), errors, strict=True)
        cells = ["" if np.isnan(mean) else f"{mean:.3f} ({error:.0f})" for mean, error in means]
        print(f"| `{name}` | " + " | ".join(cells) + " |", flush=True)
