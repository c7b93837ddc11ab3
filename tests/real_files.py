"""The public data sets, which are not in the repository."""

import os
from pathlib import Path

import pandas as pd
import pytest


def real(name):
    path = Path(os.environ.get("PLSIM_DATA", ""), name)
    if not path.is_file():
        pytest.skip(f"PLSIM_DATA does not hold {name}")
    return pd.read_csv(path)
