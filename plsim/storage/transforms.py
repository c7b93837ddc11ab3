"""The formulas that can be saved: arithmetic on columns, and calls of the transforms listed here.

The same check runs on saving and on loading, so a file can ask for nothing else.
"""

import ast
from collections.abc import Collection

from plsim.data.formulas.aliases import label_of, with_labels

ELEMENTWISE = ("log", "log2", "log10", "exp", "exp2", "exp10")
SUMMARIES = ("mean", "std", "var", "min", "max", "median", "quantile")
CONTRASTS = ("Treatment", "Sum", "Helmert", "Diff", "Poly")
NUMPY = (
    "log", "log2", "log10", "log1p", "exp", "exp2", "expm1", "sqrt", "cbrt", "square", "power",
    "abs", "sign", "floor", "ceil", "round", "clip", "minimum", "maximum", "where", "sin", "cos",
    "tan", "tanh", "arcsinh", "arctan", *SUMMARIES,
)  # fmt: skip
FUNCTIONS = frozenset(
    [
        *("I", "Q", "C", "abs", "center", "scale", "standardize", "poly", "bs", "cr", "cs", "cc"),
        *ELEMENTWISE,
        *CONTRASTS,
        *(f"contr.{name.lower()}" for name in CONTRASTS),
        *(f"np.{name}" for name in NUMPY),
    ]
)
METHODS = frozenset([*SUMMARIES, "abs", "clip", "isin", "between"])
CONSTANTS = (
    "np.pi",
    "np.e",
    "contr.treatment",
    "contr.sum",
    "contr.helmert",
    "contr.diff",
    "contr.poly",
)
#: These set a number of columns, which is held to MOST_COLUMNS.
SIZED, MOST_COLUMNS = ("poly", "bs", "cr", "cs", "cc"), 1000
MAX_LENGTH = 100_000
_PLAIN = ast.Compare | ast.UnaryOp | ast.List | ast.Tuple
_OPERATORS = (
    ast.Add
    | ast.Sub
    | ast.Mult
    | ast.Div
    | ast.FloorDiv
    | ast.Mod
    | ast.Pow
    | ast.BitAnd
    | ast.BitOr
)


def obstacle(code: str, columns: Collection[str], constants: Collection[str]) -> str | None:
    """The first piece of a factor's code that is not allowed, or None."""
    if len(code) > MAX_LENGTH:
        return "so long a term"
    found = _obstacle(ast.parse(code, mode="eval").body, columns, constants)
    return None if found is None else with_labels(ast.unparse(found))


def _obstacle(
    node: ast.expr, columns: Collection[str], constants: Collection[str]
) -> ast.expr | None:
    parts: list[ast.expr] = []
    match node:
        case ast.Constant(value):
            is_allowed = value is None or isinstance(value, str | int | float)
        case ast.Name(name):
            is_allowed = label_of(name) in columns or name in constants or name in CONTRASTS
        case ast.Attribute():
            is_allowed = ast.unparse(node) in CONSTANTS
        case ast.BinOp(left, operator, right):
            is_allowed, parts = isinstance(operator, _OPERATORS) and _is_cheap(node), [left, right]
        case ast.Call(function, arguments, keywords):
            parts = [*arguments, *(keyword.value for keyword in keywords)]
            name = ast.unparse(function)
            if isinstance(function, ast.Attribute) and name not in FUNCTIONS:
                if function.attr not in METHODS or not _reads_column(function.value):
                    return function
                parts.append(function.value)
            elif name not in FUNCTIONS:
                return function
            is_allowed = all(k.arg and k.arg[0] != "_" and k.arg != "out" for k in keywords)
            sizes = [*arguments[1:2], *(k.value for k in keywords if k.arg in ("df", "degree"))]
            is_allowed &= name not in SIZED or all(map(_is_small, sizes))
        case _:
            is_allowed = isinstance(node, _PLAIN)
            parts = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
    if not is_allowed:
        return node
    return next(filter(None, (_obstacle(part, columns, constants) for part in parts)), None)


def _reads_column(node: ast.expr) -> bool:
    return any(isinstance(n, ast.Name) and label_of(n.id) is not None for n in ast.walk(node))


def _is_cheap(node: ast.BinOp) -> bool:
    """No tower of powers, and no text or list that is repeated."""
    for side in (node.left, node.right):
        if isinstance(side, ast.List | ast.Tuple) or isinstance(getattr(side, "value", 0), str):
            return False
    is_power = isinstance(node.op, ast.Pow) and not _reads_column(node)
    return not is_power or all(
        isinstance(n, ast.Constant) and _is_small(n) for n in (node.left, node.right)
    )


def _is_small(node: ast.expr) -> bool:
    if isinstance(node, ast.Constant):
        return not isinstance(node.value, int | float) or node.value <= MOST_COLUMNS
    return isinstance(node, ast.Name)  # a constant from the context
