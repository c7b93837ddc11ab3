"""The keywords of `fit`, for the interfaces that pass them on."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from plsim.data.options import DataOptions
from plsim.fitting.options import Options
from plsim.support.messages import check_choice

DATA_KEYWORDS = tuple(field.name for field in fields(DataOptions))
KEYWORDS = (*(field.name for field in fields(Options)), *DATA_KEYWORDS)


def split_keywords(keywords: Mapping[str, Any]) -> tuple[Options, DataOptions]:
    """The options of the fit, and the keywords that describe the data."""
    for name in keywords:
        check_choice("option", name, KEYWORDS)
    options = {name: value for name, value in keywords.items() if value is not None}
    about_data = {name: options.pop(name) for name in DATA_KEYWORDS if name in options}
    return Options(**options), DataOptions(**about_data)
