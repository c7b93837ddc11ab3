"""The rows of the speed benchmark. Each takes `quick` and yields lines of a table.

Rivals are imported where they are used, so that they weigh on no memory figure of ours.
"""

from rows import (
    families,
    features,
    growth,
    large,
    overheads,
    paths,
    release,
    small,
    smoother,
    stages,
)

ROWS = {
    "sine": small.sine,
    "low": small.low,
    "riboflavin": small.riboflavin,
    "wide": large.wide,
    "terms": large.terms,
    "tall": large.tall,
    "compact": large.compact,
    "families": families.families,
    "wide-families": families.wide_families,
    "absorbed": families.absorbed,
    "release": release.against_the_release,
    "growth-n": growth.in_rows,
    "growth-d": growth.in_columns,
    "smoother": smoother.smoother,
    "lasso": paths.lasso,
    "scad": paths.scad,
    "path-riboflavin": paths.riboflavin,
    "fit-many": overheads.fit_many,
    "import": overheads.importing,
    "cli": overheads.command_line,
    "stages": stages.stages,
    "features": features.simulated_inputs,
    "features-real": features.real_inputs,
}
