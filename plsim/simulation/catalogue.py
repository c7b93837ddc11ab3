"""Designs by name."""

from collections.abc import Callable

from plsim.simulation.designs import DESIGNS, Sample
from plsim.simulation.field import SCENARIOS
from plsim.support.messages import check_choice


def look_up(design: str | Callable[[int], Sample]) -> Callable[[int], Sample]:
    if callable(design):
        return design
    check_choice("design", design, [*DESIGNS, *SCENARIOS])
    return DESIGNS[design] if design in DESIGNS else SCENARIOS[design]


def draw(design: str | Callable[[int], Sample], seed: int) -> Sample:
    """Draw one sample.

    Parameters
    ----------
    design : str, Design or callable
        A key of `DESIGNS` or `SCENARIOS`, or any function from a seed to a `Sample`.
    seed : int
    """
    return look_up(design)(seed)
