"""The compiled kernels, built from src/."""

import os
from importlib.util import find_spec

import numpy as np

if not all(find_spec(f"{__name__}.{name}") for name in ("base", "base.linalg")):
    raise ImportError(
        f"plsim was imported from {os.path.dirname(__path__[0])}, which has no compiled core. "
        "In the root of a checkout, that source folder shadows the installed package: run Python "
        "from another folder or as `python -P`, and use `plsim` and `pytest` rather than "
        "`python -m`. If plsim is not installed yet, run `pip install .` there first."
    )

# glibc returns freed memory to the system beyond twice the largest block that it has seen freed.
# Showing it one of 16 MB, never touched, spares small fits a quarter of their time in page faults.
np.empty(1 << 24, np.uint8)
