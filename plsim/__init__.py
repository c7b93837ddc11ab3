"""Confidence intervals for high-dimensional partially linear single-index models."""

from typing import TYPE_CHECKING, Any

from plsim.api.estimates import Estimates, Region
from plsim.api.fitting import fit
from plsim.api.formula import fit_formula
from plsim.api.inference import Inference
from plsim.api.many import fit_many
from plsim.api.model import Fit
from plsim.api.primitives import local_linear, penalized_path
from plsim.embedding import get_include
from plsim.fitting.solution import PenaltyPath
from plsim.inference.joint.wald import TestResult
from plsim.inference.link.bands import Band
from plsim.support import extras
from plsim.support.messages import ConvergenceWarning, ExtrapolationWarning
from plsim.version import __version__

if TYPE_CHECKING:
    from plsim import simulation as simulation
    from plsim.estimator import PLSIMRegressor as PLSIMRegressor

# PLSIMRegressor is left out, so that `from plsim import *` works without scikit-learn.
__all__ = [
    "Band",
    "ConvergenceWarning",
    "Estimates",
    "ExtrapolationWarning",
    "Fit",
    "Inference",
    "PenaltyPath",
    "Region",
    "TestResult",
    "__version__",
    "fit",
    "fit_formula",
    "fit_many",
    "get_include",
    "local_linear",
    "penalized_path",
]


def __getattr__(name: str) -> Any:
    if name == "PLSIMRegressor":
        extras.load("sklearn")
        return extras.load("plsim.estimator").PLSIMRegressor
    if name == "simulation":
        return extras.load("plsim.simulation")
    raise AttributeError(f"module 'plsim' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "PLSIMRegressor", "simulation"]
