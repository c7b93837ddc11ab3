"""Many responses, read one at a time."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from plsim.data.assembly import assemble, read_parts, with_extremes_noted
from plsim.data.checks.rows import RowInputs
from plsim.data.options import DataOptions, family_named
from plsim.data.outcome import read_response
from plsim.data.problem import Problem
from plsim.data.tables.arrays import Block, default_names, read_array
from plsim.data.tables.coding import Extent, check_aligned
from plsim.data.tables.frames import FrameBlock, as_frame, repeated
from plsim.support.messages import listing
from plsim.support.types import Floats, Table

CHUNK = 2**20
GAUSSIAN: dict[str, Any] = {"family": DataOptions.family, "trials": None}


class Responses:
    """The columns of Y. One that cannot be read comes as the error that says why."""

    def __init__(self, table: Table, options: DataOptions) -> None:
        self._options = options
        self._frame = frame = as_frame(table)
        if frame is None:
            values = read_array(table, "Y").values
            self._values = values if isinstance(values, np.ndarray) else values.tocsc()
        self.shape = self._values.shape if frame is None else (len(frame), len(frame.labels))
        self.named = frame is not None and not frame.has_default_labels()
        self.names = frame.labels if frame and self.named else default_names("y", self.shape[1])
        if not self.names:
            raise ValueError(f"Y has no columns; got shape {self.shape}")
        if twice := repeated(self.names):
            raise ValueError(f"Y has several columns named {listing(twice)}; rename them")

    def prepare(self, Z: Table, X: Table) -> Problem:
        """The design, with a Gaussian stand-in for the response."""
        parts = {part.title: part for part in read_parts(Z, X)}
        row_labels = None if self._frame is None else self._frame.row_labels
        check_aligned([Extent("Y", self.shape, row_labels), *parts.values()])
        stand_in = Block("Y", np.arange(self.shape[0], dtype=float)[:, None], row_labels)
        inputs, plain = RowInputs.read(self._options), replace(self._options, **GAUSSIAN)
        problem = assemble(stand_in, parts.get("Z"), parts.get("X"), inputs, plain)
        return with_extremes_noted(problem)

    def __iter__(self) -> Iterator[Block | ValueError]:
        count, step = self.shape[1], max(1, CHUNK // self.shape[0])
        for start in range(0, count, step):
            stop = min(start + step, count)
            try:
                yield from (Block("y", y[:, None]) for y in self._read(start, stop).T)
            except ValueError:
                yield from map(self._read_one, range(start, stop))

    def _read_one(self, j: int) -> Block | ValueError:
        family = family_named(self._options.family)
        try:
            if not family.has_trials:
                return Block("y", self._read(j, j + 1))
            column = self._values[:, j] if self._frame is None else self._frame.series(j)
            return read_response(column, family)
        except ValueError as error:
            return error

    def _read(self, start: int, stop: int) -> Floats:
        if self._frame is None:
            return Block("Y", self._values[:, start:stop]).floats()
        return FrameBlock("Y", self._frame.select(range(start, stop)), {}, True).floats()
