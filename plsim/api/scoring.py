"""A model that predicts, whether it was just fitted or comes from a file."""

import os
from pathlib import Path

import numpy as np

from plsim.fitting.predictor import Predictor, numbers_for
from plsim.inference.link.bands import Band
from plsim.inference.link.mean import MeanModel
from plsim.support.messages import check_choice, check_level, compose, keyword
from plsim.support.types import Floats, Table
lazy from plsim.inference.link.prediction import evaluate, intervals
lazy from plsim.storage.document import from_json, to_json
lazy from plsim.support.files import write_whole

SCALES = ("response", "predictor")


class Model:
    """A fit without its data, as `plsim.load` returns it. A `Fit` has all of this too."""

    def __init__(self, predictor: Predictor, mean_model: MeanModel | None) -> None:
        self._stored = predictor, mean_model

    @property
    def _predictor(self) -> Predictor:
        return self._stored[0]

    @property
    def _mean_model(self) -> MeanModel:
        if self._stored[1] is None:
            raise ValueError("the model was saved with intervals=False; save it again with them")
        return self._stored[1]

    @property
    def family(self) -> str:
        """The law of the response."""
        return str(self._predictor.family.name)

    @property
    def names(self) -> tuple[str, ...]:
        """The columns' names: the index, then the linear part."""
        return self._predictor.names

    @property
    def alpha(self) -> Floats:
        """The index coefficients, of unit length in the user's units."""
        return self._predictor.original[: self._predictor.p].copy()

    @property
    def beta(self) -> Floats:
        """The linear coefficients, in the user's units."""
        return self._predictor.original[self._predictor.p :].copy()

    def predict(
        self,
        Z: Table = None,
        X: Table = None,
        offset: Table = None,
        scale: str = SCALES[0],
        *,
        absorb: Table = None,
    ) -> Floats:
        """The fitted mean of new rows; for a binomial response, the chance of the event.

        Parameters
        ----------
        Z, X : array or data frame
            The parts that the model has. A frame's columns are matched by name, and one frame may
            hold both parts, or a formula's variables.
        offset : float or array, optional
            Needed if the fit had one, unless it named a column that the new rows have.
        scale : {"response", "predictor"}
            The second gives g(E y): log odds, or the log of the mean.
        absorb : array or data frame, optional
            The rows' labels of fixed effects, likewise. Without them, rows get the average effect.
        """
        check_choice("scale", scale, SCALES)
        predictor = self._predictor
        total = predictor.without_offset(Z, X)
        total += predictor.known_terms(Z, X, len(total), offset, absorb).total
        is_plain = scale == "predictor" or predictor.family.is_linear
        return total if is_plain else predictor.family.mean(total)

    def predict_interval(
        self,
        Z: Table = None,
        X: Table = None,
        level: float = 0.95,
        kind: str = "observation",
        *,
        offset: Table = None,
        absorb: Table = None,
        trials: Table = None,
    ) -> Band:
        """Intervals at new rows, on the scale of the response.

        Parameters
        ----------
        Z, X, offset, absorb
            As in `predict`.
        level : float
        kind : {"observation", "mean"}
            Cover a new response, whose noise may change with the index, or its mean.
        trials : int or array, optional
            A new binomial response is the share of events in this many trials; by default one.
        """
        check_level(level)
        check_choice("kind", kind, ("observation", "mean"))
        predictor = self._predictor
        rows = evaluate(predictor, self._mean_model, Z, X)
        known = predictor.known_terms(Z, X, len(rows.mean), offset, absorb)
        if kind == "mean":
            return intervals(predictor, self._mean_model, rows, known, level, None)
        trials = predictor.coding.named("trials", Z, X) if trials is None else trials
        sizes = numbers_for(1 if trials is None else trials, "trials", len(rows.mean))
        if trials is not None and not predictor.family.has_trials:
            raise ValueError(compose(keyword("trials"), " needs ", keyword("family", "binomial")))
        if (sizes < 1).any() or (sizes % 1).any():
            raise ValueError("trials must be whole numbers from 1")
        if not np.any(known.imprecision + known.spread):  # a new row has some level's effect
            known.spread[:] = predictor.effects_variance
        return intervals(predictor, self._mean_model, rows, known, level, sizes)

    def save(self, path: str | os.PathLike[str], intervals: bool = True) -> None:
        """Write the model, without any of its rows, as JSON that `plsim.load` opens.

        Parameters
        ----------
        path : str or path
            It is replaced only once the new file is complete.
        intervals : bool
            Keep what `predict_interval` needs. That grows with the square of the number of
            columns in the working model.
        """
        text = to_json(self._predictor, self._mean_model if intervals else None)
        write_whole({Path(path): text.encode()})

    def __repr__(self) -> str:
        count = np.count_nonzero(self._predictor.original)
        return f"<Model: {self.family}, {count} of {len(self.names)} terms selected>"


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model that `Fit.save` wrote. Nothing in the file is run as a program.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Model
        With `predict` and `predict_interval`.
    """
    return Model(*from_json(Path(path).read_bytes(), str(path)))
