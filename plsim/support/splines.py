"""Natural cubic splines, for the link and for smooth terms."""

import numpy as np

from plsim._core import bindings
from plsim.support.types import Floats


class NaturalSplines:
    """The natural cubic splines that are 1 at one knot and 0 at the others."""

    def __init__(self, knots: Floats) -> None:
        self.knots, self.size = np.ascontiguousarray(knots, float), len(knots)
        self._widths = np.diff(knots) if self.size > 1 else np.ones(1)
        self._pieces = self._polynomials()

    @classmethod
    def over(
        cls, ascending: Floats, count: int, by_tails: bool = False, inner: int = 0
    ) -> NaturalSplines:
        """With at most `count` knots.

        With `by_tails` they crowd only as far as the tails are long, so even values get even knots.
        `inner` of them are added between the second and the last but one, which do not move.
        """
        # Quantiles that crowd towards the ends, where the rows are sparse but the link still bends.
        shares = (1 - np.cos(np.linspace(0, np.pi, count - inner))) / 2
        if inner:
            places = np.linspace(1, len(shares) - 2, count - 2)
            shares = np.r_[0, np.interp(places, np.arange(len(shares)), shares), 1]
        if by_tails:
            even, ranks = np.linspace(0, 1, count), np.linspace(0, 1, len(ascending))
            spread = (ascending - ascending[0]) / (ascending[-1] - ascending[0])
            halfway = np.interp(even, (ranks + spread) / 2, ranks)
            shares = np.sort(np.clip(halfway, np.minimum(even, shares), np.maximum(even, shares)))
        return cls.near(ascending[np.rint(shares * (len(ascending) - 1)).astype(int)])

    @classmethod
    def near(cls, knots: Floats) -> NaturalSplines:
        """The ascending knots are rounded, so that none gives a row's value away."""
        count = len(knots)
        bulk = knots[-2] - knots[1] if count > 3 else 0
        unit = 2.0 ** (np.frexp((bulk or knots[-1] - knots[0]) / count)[1] - 7)
        knots = np.rint(knots / unit) * unit
        return cls(knots[np.diff(knots, prepend=-np.inf) > 0.1 * bulk / count + 1e-12])

    def _polynomials(self) -> Floats:
        """[power, piece, spline], about each piece's left knot. The outer two pieces are lines."""
        size, widths = self.size, self._widths[:, None]
        pieces, bends = np.zeros((4, size + 1, size)), np.zeros((size, size))
        pieces[0, 0, 0], pieces[0, 1:] = 1, np.eye(size)
        if size == 1:
            return pieces
        secants = np.diff(np.eye(size), axis=0) / widths
        # The second derivatives at the knots make the slopes meet, and are zero at the ends.
        beside = np.diag(widths[1:-1, 0], 1)[: size - 2, : size - 2]
        system = np.diag(2 * (widths[:-1, 0] + widths[1:, 0])) + beside + beside.T
        bends[1:-1] = np.linalg.solve(system, 6 * np.diff(secants, axis=0))
        pieces[1, 1:-1] = secants - widths * (2 * bends[:-1] + bends[1:]) / 6
        pieces[2, 1:-1], pieces[3, 1:-1] = bends[:-1] / 2, np.diff(bends, axis=0) / (6 * widths)
        pieces[1, 0], pieces[1, -1] = pieces[1, 1], secants[-1] + widths[-1] * bends[-2] / 6
        return pieces

    def values(self, at: Floats) -> Floats:
        """A column for each spline."""
        return bindings.piece_values(self.knots, self._pieces, at)

    def curve(self, coef: Floats, at: Floats) -> tuple[Floats, Floats]:
        """The level and the slope of the spline with these values at the knots."""
        return bindings.piece_curve(self.knots, self._pieces @ coef, at)

    def totals(self, at: Floats, weights: Floats, derivative: bool = False) -> Floats:
        """weights @ values(at), or that of the slopes, without the matrix."""
        moments = bindings.piece_moments(self.knots, at, weights)
        if derivative:
            moments = np.arange(4)[:, None] * np.roll(moments, 1, axis=0)
        return moments.ravel() @ self._pieces.reshape(-1, self.size)
