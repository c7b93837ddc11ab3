"""What the data say about the columns that a working model leaves out.

Omitted column k biases estimate j by t_jk t_k / sqrt(n) standard errors, where t_k and t_jk are its
t statistics in the regressions of y and of column j. Neither need be large for that to matter.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from plsim import constants
from plsim._core import bindings
from plsim.inference.linearization import Linearization
from plsim.inference.scores import STRIP, Scores
from plsim.inference.student import NORMAL_975
from plsim.inference.variance import orthonormalize
from plsim.support.types import Floats, Ints, Mask, Singles

#: A quantile of the normal law.
Z_90 = 1.282
#: Columns beyond this multiple of the universal level show in their neighbours' own lassos.
STRONG = 2
#: A regression that may give up only this share of a variance is not worth its time.
LEAST_COST = 0.1
#: The most numbers in a block of single-precision products.
BLOCK = 1 << 21


class Share(NamedTuple):
    """Of the residual variance."""

    value: float = 0
    error: float = 0


class Omitted:
    """Vectors have an entry for every column of the score W, which is zero for fitted columns."""

    def __init__(self, model: Linearization, scores: Scores) -> None:
        self._df, self._is_fitted = model.residual_df, model.estimate.active
        basis = orthonormalize(scores.take(model.free_columns))[0]
        residual = model.root_weights * model.residual
        residual -= basis @ (residual @ basis)
        size = math.sqrt(residual @ residual) + 1e-150

        found = scores.products(np.column_stack([residual, basis]))
        products, fitted = found[0], np.einsum("ij,ij->j", found[1:], found[1:])
        squares, noise, self._precisions = np.empty((3, scores.width))
        signal = np.zeros(len(residual))
        for run, strip in scores.strips():
            squares[run], noise[run] = model.dependence.squares_and_sandwich(strip, residual)
            left = squares[run] - fitted[run]  # of each column, beside the fitted ones
            self._precisions[run] = (left > 1e-9 * squares[run] + 1e-15) / np.maximum(left, 1e-300)
            # The omitted columns, each times its own coefficient: the direction of their bias.
            signal += strip @ (products[run] * self._precisions[run] / size)
        self._squares, is_outside = squares, self._precisions > 0
        self._count = max(int(np.count_nonzero(is_outside)), 1)
        self.largest_t = math.sqrt(2 * math.log(self._count + 1))  # that chance would give

        self._row_sizes = model.weights / model.weights.sum() if model.is_weighted else None

        # t_k^2 is what column k explains, over what the sandwich says that noise would.
        explained = products * products * self._precisions
        noise *= is_outside * (len(residual) / self._df) / (squares + 1e-300)
        typical = math.sqrt(noise @ noise / self._count) + 1e-150
        self._excess = float(explained.sum() - noise.sum()) / typical
        #: t_k^2 + 1: the mean square of the true effect, in standard errors, given its estimate.
        self.importance = (explained / np.maximum(noise, size**2 / self._df) + 1) * is_outside
        self._t = np.sign(products) * np.sqrt(np.maximum(self.importance - 1, 0))

        signal -= basis @ (signal @ basis)
        signal -= residual * (signal @ residual / size**2)
        self._unit_vectors = np.array([signal / (np.linalg.norm(signal) + 1e-150), residual / size])
        # Its length gives the mean over the columns of their summed squared correlations.
        self._overlap = max(float(signal @ signal) * self._df / self._count, 1)

    @classmethod
    def of(cls, model: Linearization, scores: Scores | None = None) -> Omitted:
        """Found once for each model. Its `scores`, if they are at hand, learn their squares."""
        if "omitted" not in model.findings:
            model.findings["omitted"] = cls(model, scores or model.scores())
        found: Omitted = model.findings["omitted"]
        if scores is not None:
            scores.squares = found._squares
        return found

    @property
    def density(self) -> float:
        """The z score of sum(t_k^2), against the hypothesis that no omitted column affects y."""
        return self._excess / math.sqrt(2 * self._count * self._overlap)

    def share(self, standard_errors: float = 0) -> Share:
        """What the omitted columns explain of the residual variance, plus some standard errors.

        The few that stand out from chance tell of it more precisely than the sum over all does.
        """
        error = math.sqrt(2 * self._count / self._overlap) / self._df
        squares = self.importance[self.importance > 1 + self.largest_t**2] - 1
        least = float(squares.sum()) / self._overlap / self._df
        return Share(min(max((self.density + standard_errors) * error, least), 1), error)

    def crowded_level(self) -> float:
        return self._level(constants.CROWDED_COST)

    def wary_level(self) -> float:
        """For a notable term that shows no crowding, since no test can rule it out.

        It costs as much as for a crowded one where the columns only just fail to be all free, and
        less as they grow in number, when the same cost removes ever less of a bias.
        """
        cost = constants.CROWDED_COST * min(constants.ALL_FREE * self._df / self._count, 1)
        return self._level(cost) if cost > LEAST_COST else math.inf

    def _level(self, cost: float) -> float:
        """The lasso level at which chance takes this share of a node's variance.

        The columns with |t| above a threshold take m P(chi-square(3) > threshold^2) / n of it.
        """
        tail = min(cost * self._df / self._count, 0.8)
        return math.sqrt(chdtri(3, tail) / self._df)

    def crowded(
        self, scores: Scores, nodes: Ints, residuals: Floats, faint: Floats, is_open: Mask
    ) -> tuple[Mask, Mask]:
        """Of the open nodes, the notable, and those with bias from columns too weak to be chosen.

        Two z scores are joined: of the bias itself, sum(t_jk t_k), and of sum(t_k^2 t_jk^4), where
        the `faint` columns that were chosen count at the threshold. The few terms that are fitted
        or look significant are notable. They get reported, so for them less evidence is enough.
        """
        norms = np.sqrt(np.einsum("ij,ij->j", residuals, residuals)) + 1e-150
        # A cosine's variance is 1 / df, or more where weights make all columns large in some rows.
        variances = np.full(len(nodes), 1 / self._df)
        if self._row_sizes is not None:
            shared = np.einsum("i,ij,ij->j", self._row_sizes, residuals, residuals) / norms**2
            np.maximum(variances, shared, out=variances)
        bias, own_t = np.abs(bindings.multiply_columns(residuals, None, self._unit_vectors)) / norms
        bias, own_t = bias / np.sqrt(variances), own_t * math.sqrt(self._df)
        is_notable = (self._is_fitted[nodes] | (own_t > NORMAL_975)) & is_open
        limit = math.sqrt(2) * np.where(is_notable, Z_90, self.largest_t)
        chance = self._chance
        total = bias + faint * (self.largest_t**2 / (variances * self._df)) ** 2 / chance
        # The rest of the second sum takes a matrix product, so it is left out where it is hopeless.
        suspects = np.flatnonzero(is_notable | (total > limit / 2) & is_open)
        directions = (residuals[:, suspects] / norms[suspects]).astype(np.float32).T
        excess = (
            self._fourth_powers(scores, nodes[suspects], directions, variances[suspects])
            - 3 * self.importance.sum()
        )
        total[suspects] += excess / chance
        return is_notable, (total > limit) & is_open

    def crowding(self, correlations: Floats, faint: Floats) -> Floats:
        """The joined z score of `crowded`, for rows of correlations with every column."""
        t = correlations * math.sqrt(self._df)
        bias = np.abs(t @ self._t) / math.sqrt(self._t @ self._t * self._overlap + 1e-300)
        excess = (np.square(np.square(t)) - 3 * (t != 0)) @ self.importance
        return (bias + (excess + faint * self.largest_t**4) / self._chance) / math.sqrt(2)

    @property
    def _chance(self) -> float:
        """The standard deviation of sum(t_k^2 t_jk^4): by chance t^4 has mean 3 and variance 96."""
        return math.sqrt(96 * (self.importance @ self.importance) * self._overlap) + 1e-150

    def _fourth_powers(
        self, scores: Scores, nodes: Ints, directions: Singles, variances: Floats
    ) -> Floats:
        """A t takes its robust variance where that is far larger, as rare values make it."""
        total, squared = np.zeros(len(nodes)), np.square(directions) / np.float32(1.5)
        least, step = variances[:, None].astype(np.float32), BLOCK // max(len(nodes), 1) + 64
        for run, strip in scores.strips(STRIP * max(1, len(nodes) // 64)) if len(nodes) else ():
            for first in range(run.start, run.stop, step):
                part = slice(first, min(first + step, run.stop))
                columns = strip[:, first - run.start : part.stop - run.start].astype(np.float32)
                precisions = self._precisions[part].astype(np.float32)
                squares = np.square(directions @ columns) * precisions
                own = np.flatnonzero((first <= nodes) & (nodes < part.stop))
                squares[own, nodes[own] - first] = 0
                robust = (squared @ np.square(columns, out=columns)) * precisions
                squares /= np.maximum(robust, least)
                total += np.square(squares) @ self.importance[part].astype(np.float32)
        return total
