"""The scikit-learn estimators."""

import inspect
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import (
    assert_all_finite,
    check_array,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from plsim._core.bindings import MIN_ROWS
from plsim.api.fitting import fit
from plsim.api.inference import Inference
from plsim.data.options import DataOptions
from plsim.data.tables.arrays import Block, NamedBlock, default_names
from plsim.data.tables.coding import select
from plsim.data.tables.frames import FrameBlock, as_frame
from plsim.data.terms import Names
from plsim.fitting.options import Options
from plsim.support.types import Floats, Mask, Table, Term, Terms


class _Estimator(BaseEstimator, ABC):
    """What the regressor and the classifier share."""

    def __init__(
        self,
        index_features: Terms | None = None,
        *,
        penalty: str | None = Options.penalty,
        lam: str | float = Options.lam,
        bandwidth: str | float = Options.bandwidth,
        l1_ratio: float = Options.l1_ratio,
        refit: bool | None = Options.refit,
        unpenalized: Terms | None = None,
        smooth: Terms | None = None,
        anchor: Term | None = None,
        start: Table = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.index_features = index_features
        self.penalty = penalty
        self.lam = lam
        self.bandwidth = bandwidth
        self.l1_ratio = l1_ratio
        self.refit = refit
        self.unpenalized = unpenalized
        self.smooth = smooth
        self.anchor = anchor
        self.start = start
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Table,
        y: Table,
        sample_weight: Table = None,
        cluster: Table = None,
        *,
        offset: Table = None,
        trials: Table = None,
        strata: Table = None,
        time: Table = None,
        absorb: Table = None,
    ) -> Self:
        """Fit the model. If that fails, the estimator stays as it was.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, features)
            A frame's categorical columns are dummy-coded.
        y : array of length n
        sample_weight : array of length n or float, optional
            Sampling weights, whose ratios alone matter; they are not counts of repeated rows. One
            number weights every row alike.
        cluster, offset, trials, strata, time, absorb : optional
            As in `plsim.fit`.
        """
        before = vars(self).copy()
        try:
            about_rows = {"cluster": cluster, "offset": offset, "trials": trials}
            about_rows |= {"strata": strata, "time": time, "absorb": absorb}
            self._fit(X, y, sample_weight, about_rows)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def _fit(self, X: Table, y: Table, weights: Table, about_rows: dict[str, Any]) -> None:
        X = self._validate(X, y=y, reset=True)
        frame = as_frame(X)
        named = frame is not None and not frame.has_default_labels()
        self._labels = frame.labels if frame and named else default_names("x", self.n_features_in_)
        self.index_mask_ = self._choose_index()
        if np.isscalar(weights) or getattr(weights, "ndim", None) == 0:
            weights = np.full(np.shape(X)[0], weights)
        options = {name: getattr(self, name) for name in _FIT_OPTIONS} | {"weights": weights}
        options.update(
            {name: self._by_name(options[name]) for name in ("unpenalized", "smooth", "anchor")}
        )
        if isinstance(self.random_state, np.random.RandomState):
            options["random_state"] = self.random_state.randint(2**31 - 1)
        y, options["family"] = self._response(y, weights)
        Z, X = self._split(X, fitting=True)
        self.fit_ = fit(y, Z, X, **about_rows, **options)
        self.alpha_, self.beta_ = self.fit_.alpha, self.fit_.beta

    @abstractmethod
    def _response(self, y: Table, weights: Table) -> tuple[Table, str]:
        """As `plsim.fit` takes it, with its family."""

    def _predict(self, X: Table, offset: Table, absorb: Table, scale: str = "response") -> Floats:
        check_is_fitted(self, "fit_")
        Z, X = self._split(self._validate(X, reset=False), fitting=False)
        return self.fit_.predict(Z, X, offset, scale, absorb=absorb)

    def infer(self, terms: Terms | None = None, **options: str) -> Inference:
        """Intervals and tests, as from `Fit.infer`; positions in `terms` count the columns of X."""
        check_is_fitted(self, "fit_")
        return self.fit_.infer(self._by_name(terms), **options)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _validate(self, X: Table, reset: bool, **target: Table) -> Table:
        """Frames stay frames, for their categories. Values are checked by `plsim.fit`."""
        if as_frame(X) is None or np.ndim(X) != 2:
            X = check_array(
                X,
                accept_sparse="csr",
                ensure_all_finite=False,
                ensure_min_samples=MIN_ROWS if reset else 1,
                estimator=self,
            )
        validate_data(self, X, reset=reset, skip_check_array=True, **target)
        return X

    def _choose_index(self) -> Mask:
        chosen: Any = self.index_features
        count = self.n_features_in_
        mask = np.full(count, chosen is None)
        if np.asarray(chosen).dtype == bool:
            if np.shape(chosen) != (count,):
                raise ValueError(
                    f"index_features is a mask of shape {np.shape(chosen)}, for {count} columns"
                )
            mask[:] = chosen
        elif chosen is not None:
            mask[Names(self._labels).positions(chosen)] = True
        return mask

    def _by_name(self, terms: Any) -> Any:
        if terms is None or isinstance(terms, str):
            return terms
        columns = Names(self._labels)
        listed: Any = terms if np.iterable(terms) else [terms]
        return [
            t if isinstance(t, str) else self._labels[columns.positions([t])[0]] for t in listed
        ]

    def _split(self, X: Table, fitting: bool) -> list[Table]:
        """The index and the linear part."""
        frame, parts = as_frame(X), list[Table]()
        if frame is not None and set(frame.labels) == set(self._labels):
            frame = select(frame, self._labels, "X")  # scikit-learn checks only labels of text
        for title, mask in (("Z", self.index_mask_), ("X", ~self.index_mask_)):
            columns = np.flatnonzero(mask).tolist()
            names = tuple(self._labels[j] for j in columns)
            if not columns:
                parts.append(None)
            elif frame is not None:
                part = frame.select(columns).rename(names)
                parts.append(FrameBlock(title, part, named=True) if fitting else part.table)
            else:
                # Neighbouring columns are a view, which spares a copy of the data.
                run = len(columns) == columns[-1] + 1 - columns[0]
                values = X[:, columns[0] : columns[-1] + 1] if run else X[:, columns]
                parts.append(NamedBlock(title, values, names) if fitting else values)
        return parts


class PLSIMRegressor(RegressorMixin, _Estimator):
    """A sparse partially linear single-index regression, as `plsim.fit` makes it.

    Parameters
    ----------
    index_features : names, positions or boolean mask, optional
        The columns of X that form the index; the others are linear. None puts every column in the
        index, and an empty list none.
    family, penalty, lam, bandwidth, l1_ratio, refit, start, n_jobs, random_state
        As in `plsim.fit`.
    unpenalized, smooth, anchor : names or positions, optional
        As in `plsim.fit`, but positions count the columns of X. An array's columns are named x0,
        x1 and so on.

    Attributes
    ----------
    fit_ : Fit
        The whole result, with its summary, link and tests.
    alpha_, beta_ : ndarray
        The sparse coefficients of the index and of the linear part, each in the order of X.
    index_mask_ : ndarray of bool
        Which columns of X are in the index.
    n_features_in_ : int
    feature_names_in_ : ndarray
        Only if X had names.

    Examples
    --------
    >>> import numpy as np, plsim
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 30))
    >>> y = 2 * np.sin(X[:, 0] - X[:, 1]) + X[:, 5] + 0.3 * rng.normal(size=200)
    >>> model = plsim.PLSIMRegressor(index_features=[0, 1, 2]).fit(X, y)
    >>> bool(model.infer(terms="x5").p_value[0] < 0.001)
    True
    """

    def __init__(
        self,
        index_features: Terms | None = None,
        *,
        family: str = DataOptions.family,
        penalty: str | None = Options.penalty,
        lam: str | float = Options.lam,
        bandwidth: str | float = Options.bandwidth,
        l1_ratio: float = Options.l1_ratio,
        refit: bool | None = Options.refit,
        unpenalized: Terms | None = None,
        smooth: Terms | None = None,
        anchor: Term | None = None,
        start: Table = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        super().__init__(
            index_features,
            penalty=penalty,
            lam=lam,
            bandwidth=bandwidth,
            l1_ratio=l1_ratio,
            refit=refit,
            unpenalized=unpenalized,
            smooth=smooth,
            anchor=anchor,
            start=start,
            n_jobs=n_jobs,
            random_state=random_state,
        )
        self.family = family

    def _response(self, y: Table, weights: Table) -> tuple[Table, str]:
        return y if as_frame(y) else column_or_1d(y, warn=True), self.family

    def predict(self, X: Table, *, offset: Table = None, absorb: Table = None) -> Floats:
        """The fitted mean of each row of X; see `Fit.predict`."""
        return self._predict(X, offset, absorb)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family != "gaussian"
        return tags


class PLSIMClassifier(ClassifierMixin, _Estimator):
    """The same model for two classes, on the scale of log odds.

    It has the parameters and attributes of `PLSIMRegressor`, except `family`.

    Attributes
    ----------
    classes_ : ndarray
        The two labels, sorted. The second is the event.

    Examples
    --------
    >>> import numpy as np, plsim
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 8))
    >>> y = 3 * np.sin(X[:, 0] - X[:, 1]) + X[:, 5] > rng.logistic(size=400)
    >>> plsim.PLSIMClassifier(index_features=[0, 1, 2]).fit(X, y).predict_proba(X).shape
    (400, 2)
    """

    def _response(self, y: Table, weights: Table) -> tuple[Table, str]:
        labels = column_or_1d(y, warn=True)
        assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
        if (kind := type_of_target(labels, input_name="y")) != "binary":
            raise ValueError(f"Only binary classification is supported; y is {kind}")
        self.classes_, codes = np.unique(labels, return_inverse=True)
        weights = np.asarray(weights)
        is_weighted = weights.shape == codes.shape and weights.any()
        if len(found := np.unique(labels[weights != 0] if is_weighted else labels)) < 2:
            raise ValueError(f"y has only one class, {found.tolist()[0]!r}; two are needed")
        row_labels = getattr(as_frame(y), "row_labels", None)
        return Block("y", codes[:, None].astype(float), row_labels), "binomial"

    def decision_function(self, X: Table, *, offset: Table = None) -> Floats:
        """The log odds of the second class."""
        return self._predict(X, offset, None, "predictor")

    def predict_proba(self, X: Table, *, offset: Table = None) -> Floats:
        """The chance of each class, of shape (rows, 2)."""
        chance = self._predict(X, offset, None)
        return np.column_stack([1 - chance, chance])

    def predict(self, X: Table, *, offset: Table = None) -> Any:
        """The likelier class of each row."""
        is_event = self.decision_function(X, offset=offset) > 0
        return self.classes_[is_event.astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


#: Not `get_params()`, which lists a subclass's parameters: it may add some, and fix others.
_FIT_OPTIONS = tuple(inspect.getfullargspec(_Estimator.__init__).kwonlyargs)
