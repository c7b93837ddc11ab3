"""Confidence intervals for high-dimensional partially linear single-index models."""

from typing import TYPE_CHECKING, Any

from plsim.api.checks import Checks
from plsim.api.estimates import Estimates, Region
from plsim.api.fitting import fit
from plsim.api.formula import fit_formula
from plsim.api.inference import Inference
from plsim.api.many import fit_many
from plsim.api.model import Fit
from plsim.api.pooling import pool
from plsim.api.primitives import local_linear, penalized_path
from plsim.api.scoring import Model, load
from plsim.embedding import get_include
from plsim.fitting.solution import PenaltyPath
from plsim.inference.joint.wald import TestResult
from plsim.inference.link.bands import Band
from plsim.support import extras
from plsim.support.messages import ConvergenceWarning, ExtrapolationWarning
from plsim.version import __version__

if TYPE_CHECKING:
    from plsim import simulation as simulation
    from plsim.estimator import PLSIMClassifier as PLSIMClassifier
    from plsim.estimator import PLSIMRegressor as PLSIMRegressor

_ESTIMATORS = ("PLSIMClassifier", "PLSIMRegressor")
# Those are left out, so that `from plsim import *` works without scikit-learn.
__all__ = [
    "Band",
    "Checks",
    "ConvergenceWarning",
    "Estimates",
    "ExtrapolationWarning",
    "Fit",
    "Inference",
    "Model",
    "PenaltyPath",
    "Region",
    "TestResult",
    "__version__",
    "fit",
    "fit_formula",
    "fit_many",
    "get_include",
    "load",
    "local_linear",
    "penalized_path",
    "pool",
]


def __getattr__(name: str) -> Any:
    if name in _ESTIMATORS:
        extras.load("sklearn")
        return getattr(extras.load("plsim.estimator"), name)
    if name == "simulation":
        return extras.load("plsim.simulation")
    raise AttributeError(f"module 'plsim' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_ESTIMATORS, "simulation"]
