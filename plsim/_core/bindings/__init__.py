"""The core as Python sees it: arrays in and out, and status codes turned into exceptions."""

from plsim._core.bindings.columns import (
    COMPACT_TYPES,
    MIN_EFFECTIVE_ROWS,
    MIN_INDEX_VALUES,
    MIN_ROWS,
    NEGLIGIBLE_WEIGHT,
    TALLIED_LEVELS,
    count_index_values,
    effective_size,
    gather_columns,
    is_worth_sparing,
    multiply_columns,
    normalize_weights,
    standardize,
)
from plsim._core.bindings.control import Control, Stopped
from plsim._core.bindings.family_view import FAMILIES, FamilyView
from plsim._core.bindings.kernels import (
    PATH_TOLERANCE,
    TABLE_SIZE,
    absorb,
    local_linear,
    look_up,
    solve_path,
)
from plsim._core.bindings.matrix_view import MatrixView
from plsim._core.bindings.passes import between_runs, scale_columns, square_sums
from plsim._core.bindings.pieces import piece_curve, piece_moments, piece_values
from plsim._core.bindings.problem_view import (
    CRITERIA,
    EXCLUDED,
    FORCED,
    PENALIZED,
    PENALTIES,
    ProblemView,
    default_options,
)
from plsim._core.bindings.profile_view import WIDEST_STEP, ProfileView
from plsim._core.bindings.regressions import Regressor, screen_bytes
