"""Designs with known truth, and coverage studies on them."""

from plsim.simulation.catalogue import draw
from plsim.simulation.designs import DESIGNS, Design, Sample
from plsim.simulation.field import SCENARIOS
from plsim.simulation.generator import random_scenario
from plsim.simulation.montecarlo import Analysis, Figure, Method, study
from plsim.simulation.responses import Response
from plsim.simulation.scenarios import Scenario

__all__ = [
    "DESIGNS",
    "SCENARIOS",
    "Analysis",
    "Design",
    "Figure",
    "Method",
    "Response",
    "Sample",
    "Scenario",
    "draw",
    "random_scenario",
    "study",
]
