"""Which rows may depend on each other: the one place that knows of clusters, strata and time.

Each kind answers the same questions, so that variances, degrees of freedom, folds and bootstraps
need no branch of their own.
"""

from typing import NamedTuple

import numpy as np

from plsim.data.checks.rows import RowInputs
from plsim.data.dependence.base import MAX_LEVERAGE, Dependence, Hat, Independent, Smoothed
from plsim.data.dependence.clusters import Clustered, Stratified
from plsim.data.dependence.crossed import Crossed
from plsim.data.dependence.serial import Serial
from plsim.data.tables.labels import Labels
from plsim.support.messages import compose, keyword
from plsim.support.types import Floats, Ints

__all__ = ["MAX_LEVERAGE", "Dependence", "Hat", "Smoothed", "Structure", "structure_of"]

MIN_CLUSTERS = 5


class Structure(NamedTuple):
    dependence: Dependence
    clusters: tuple[int, ...] = ()  # their number, for each column of labels
    strata: int = 0
    periods: int = 0
    notes: tuple[str, ...] = ()


def structure_of(inputs: RowInputs, Z: Floats) -> Structure:
    """Z holds the standardised columns of the index, if any."""
    columns = 0 if inputs.cluster is None else inputs.cluster.shape[1]
    if columns > 1 and (inputs.strata is not None or inputs.time is not None):
        other = keyword("time" if inputs.strata is None else "strata")
        raise ValueError(compose("with ", other, ", ", keyword("cluster"), " must be one column"))
    if inputs.strata is not None:
        return _survey(inputs.strata.codes()[0], inputs.cluster)
    sides: list[Dependence] = []
    if inputs.cluster is not None:
        sides = [Clustered(_enough(inputs.cluster.codes(j)[0])) for j in range(columns)]
    counts, periods = tuple(side.units for side in sides), 0
    sides.sort(key=lambda side: side.units)
    if inputs.time is not None:
        codes, labels = inputs.time.codes()
        if (periods := len(labels)) < MIN_CLUSTERS:
            cause = f"time has {periods} distinct values, and at least {MIN_CLUSTERS} are needed; "
            raise ValueError(
                compose(cause, "for a short panel, use ", keyword("cluster"), " alone")
            )
        sides.append(Serial(codes))
    if len(sides) < 2:
        return Structure(sides[0] if sides else Independent(len(Z)), counts, periods=periods)
    # The link is tuned by holding out the first side's units, so let those be where Z clusters.
    first, second = (float(side.variances(Z).sum()) for side in sides)
    if second > 2 * max(first, Z.size):
        sides.reverse()
    return Structure(Crossed(*sides), counts, periods=periods)


def _survey(strata: Ints, cluster: Labels | None) -> Structure:
    """Surveys number the clusters anew in each stratum, so a label is read within its stratum."""
    own = np.arange(len(strata)) if cluster is None else cluster.codes()[0]
    cells, labels = np.unique(own * (strata.max() + 1) + strata, return_inverse=True)
    of_clusters = cells % (strata.max() + 1)
    sizes, notes = np.bincount(of_clusters), []
    if lone := np.count_nonzero(sizes == 1):
        notes.append(
            f"{lone} of {len(sizes)} strata hold one sampling unit, so their variance is taken "
            "about the overall mean."
        )
    counts = () if cluster is None else (len(cells),)
    dependence = Stratified(_enough(labels), of_clusters)
    return Structure(dependence, counts, len(sizes), notes=tuple(notes))


def _enough(codes: Ints) -> Ints:
    if (count := codes.max() + 1) < MIN_CLUSTERS:
        raise ValueError(
            f"cluster has {count} distinct labels, and at least {MIN_CLUSTERS} are "
            "needed; enter so few groups as a categorical column instead"
        )
    return codes
