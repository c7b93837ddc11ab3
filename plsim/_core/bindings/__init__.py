"""The core as Python sees it: arrays in and out, and status codes turned into exceptions."""

from plsim._core.bindings.columns import (
    MIN_EFFECTIVE_ROWS,
    MIN_INDEX_VALUES,
    MIN_ROWS,
    NEGLIGIBLE_WEIGHT,
    count_index_values,
    effective_size,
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
    regress_nodes,
    solve_path,
)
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
