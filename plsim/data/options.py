"""The keywords that describe the data, checked once."""

from dataclasses import dataclass
from functools import cache

from plsim._core.bindings import FAMILIES, FamilyView
from plsim.support.messages import check_choice, compose, keyword
from plsim.support.types import Table, Terms

MISSING = ("raise", "drop")
#: The keywords that hold something for each row. With a formula they may name columns.
ROW_KEYWORDS = ("weights", "offset", "trials", "cluster", "strata", "time", "absorb")
#: With few rows for each effect, the other families' coefficients would be biased.
ABSORBING_FAMILIES = ("gaussian", "poisson")

family_named = cache(FamilyView)


@dataclass(frozen=True)
class DataOptions:
    """The class's attributes are the defaults of every interface."""

    family: str = "gaussian"
    unpenalized: Terms | None = None
    smooth: Terms | None = None
    missing: str = MISSING[0]
    weights: Table = None
    offset: Table = None
    trials: Table = None
    cluster: Table = None
    strata: Table = None
    time: Table = None
    absorb: Table = None

    def __post_init__(self) -> None:
        check_choice("missing", self.missing, MISSING)
        check_choice("family", self.family, FAMILIES)
        if self.trials is not None and not family_named(self.family).has_trials:
            raise ValueError(compose(keyword("trials"), " needs ", keyword("family", "binomial")))
        if self.absorb is not None and self.family not in ABSORBING_FAMILIES:
            cause = f" would bias a {self.family} model, unless each level has many rows; enter "
            remedy = "the factor as a categorical column, or use the gaussian or poisson family"
            raise ValueError(compose(keyword("absorb"), cause, remedy))
        if self.strata is not None and self.time is not None:
            raise ValueError(compose(keyword("strata"), " cannot be used with ", keyword("time")))
