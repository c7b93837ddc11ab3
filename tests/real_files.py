"""The public data sets, which are not in the repository."""

import os
from pathlib import Path

import pandas as pd
import pytest


def data_file(name):
    path = Path(os.environ.get("PLSIM_DATA", ""), name)
    if not path.is_file():
        pytest.skip(f"PLSIM_DATA does not hold {name}")
    return path


def real(name):
    return pd.read_csv(data_file(name))
