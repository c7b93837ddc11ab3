"""The options of a fit, checked once."""

import numbers
from dataclasses import dataclass
from typing import NamedTuple

from plsim._core.bindings import CRITERIA, PENALTIES, default_options
from plsim.support.messages import check_choice, is_number
from plsim.support.threads import count_workers
from plsim.support.types import Table, Term

_CORE_DEFAULTS = default_options()


class Settings(NamedTuple):
    """The options as the core reads them; see src/plsim/_core/model/problem.pxd."""

    penalty: int
    l1_ratio: float
    criterion: int
    lam: float
    bandwidth: float
    refit: bool


def check_penalty(penalty: str, l1_ratio: float) -> None:
    check_choice("penalty", penalty, PENALTIES)
    if not (is_number(l1_ratio) and 0 < l1_ratio <= 1):
        raise ValueError(f"l1_ratio must be above 0 and at most 1; got {l1_ratio!r}")


@dataclass(frozen=True)
class Options:
    """The class's attributes are the defaults of every interface.

    A penalty or refit of None is the core's default, unless cross-validation chooses another.
    """

    penalty: str | None = None
    lam: str | float = _CORE_DEFAULTS["lam"]
    bandwidth: str | float = "auto"
    l1_ratio: float = _CORE_DEFAULTS["l1_ratio"]
    refit: bool | None = None
    anchor: Term | None = None
    start: Table = None
    n_jobs: int | None = None
    progress: bool = False
    random_state: int = 0

    def __post_init__(self) -> None:
        check_penalty(self.penalty_name, self.l1_ratio)
        count_workers(self.n_jobs, 1)
        if isinstance(self.lam, str):
            check_choice("lam", self.lam, [*CRITERIA, "cv"])
        elif not (is_number(self.lam) and self.lam >= 0):
            raise ValueError(f"lam must name a rule or be a number of at least 0; got {self.lam!r}")
        if isinstance(self.bandwidth, str):
            check_choice("bandwidth", self.bandwidth, ["auto"])
        elif not (is_number(self.bandwidth) and self.bandwidth > 0):
            raise ValueError(
                f"bandwidth must be 'auto' or a positive number; got {self.bandwidth!r}"
            )
        if self.refit not in (True, False, None):
            raise ValueError(f"refit must be True or False; got {self.refit!r}")
        if not (isinstance(self.random_state, numbers.Integral) and self.random_state >= 0):
            raise ValueError(f"random_state must be an integer from 0; got {self.random_state!r}")

    @property
    def penalty_name(self) -> str:
        return _CORE_DEFAULTS["penalty"] if self.penalty is None else self.penalty

    @property
    def refits(self) -> bool:
        return bool(_CORE_DEFAULTS["refit"] if self.refit is None else self.refit)

    @property
    def criterion(self) -> str:
        """The rule that compares starts and rounds, also where it does not choose lam."""
        return str(self.lam if self.lam in CRITERIA else Options.lam)

    def settings(self) -> Settings:
        return Settings(
            PENALTIES[self.penalty_name],
            self.l1_ratio,
            CRITERIA[self.criterion],
            -1 if isinstance(self.lam, str) else self.lam,
            0 if isinstance(self.bandwidth, str) else self.bandwidth,
            self.refits,
        )
