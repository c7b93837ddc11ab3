"""Results as CSV and JSON text."""

import csv
import io
import json
import math
from collections.abc import Mapping
from typing import Any

from plsim.report.results import Inference

#: A spreadsheet runs a cell that starts with one of these.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
FIT_FIELDS = (
    "n", "p", "q", "n_clusters", "penalty", "lam", "tuning", "bandwidth", "sigma", "r_squared",
    "converged", "anchor", "family", "deviance", "dispersion",
)  # fmt: skip


def as_csv(columns: Mapping[str, Any]) -> str:
    """Numbers keep every digit. A name that would run as a formula gets a leading apostrophe."""
    cells = {name: values.tolist() for name, values in columns.items()}
    cells["term"] = [f"'{t}" if t.startswith(FORMULA_STARTS) else t for t in cells["term"]]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([cells, *zip(*cells.values(), strict=True)])
    return text.getvalue()


def as_json(result: Inference, columns: Mapping[str, Any], **settings: object) -> str:
    """JSON has no infinity, so an infinite standard error or limit is null."""
    rows = zip(*(values.tolist() for values in columns.values()), strict=True)
    document = {
        "fit": {name: _finite(getattr(result.fit, name)) for name in FIT_FIELDS},
        "inference": {"method": result.method, "cov": result.cov, "scale": result.scale} | settings,
        "notes": result.notes,
        "terms": [dict(zip(columns, map(_finite, row), strict=True)) for row in rows],
    }
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


def _finite(value: object) -> object:
    return None if isinstance(value, float) and not math.isfinite(value) else value
