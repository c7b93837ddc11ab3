"""Type aliases."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Singles = NDArray[np.float32]
type Ints = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool_]

#: An array, nested list, sparse matrix, series or data frame.
type Table = Any
#: A name, or a position in (alpha, beta).
type Term = str | int
type Terms = Term | Sequence[Term] | NDArray[Any]
