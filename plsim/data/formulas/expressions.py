"""The Python code of a factor, rewritten so that its calls can be watched and nothing overflows."""

import ast
from functools import lru_cache
from types import CodeType
from typing import Any

#: The names under which the rewritten code expects `Evaluation.call` and `as_real`.
CALL, REAL = "_plsim_call", "_plsim_real"
_COMPREHENSIONS = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_LOGICAL = ast.BitAnd | ast.BitOr | ast.BitXor | ast.LShift | ast.RShift


def free_names(code: str) -> list[str]:
    """The names that the code reads from outside."""
    return list(dict.fromkeys(_free_names(ast.parse(code, mode="eval"))))


def _free_names(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Name):
        return [node.id]
    names = [name for child in ast.iter_child_nodes(node) for name in _free_names(child)]
    if isinstance(node, ast.Lambda):
        bound = {child.arg for child in ast.walk(node.args) if isinstance(child, ast.arg)}
        return [name for name in names if name not in bound]
    if isinstance(node, _COMPREHENSIONS):
        bound = {name for loop in node.generators for name in _free_names(loop.target)}
        return [name for name in names if name not in bound] + _free_names(node.generators[0].iter)
    return names


def as_real(value: Any, kinds: str) -> Any:
    """An array whose type is of these kinds as floats; anything else as it is."""
    kind = getattr(getattr(value, "dtype", None), "kind", "O")
    return value.astype(float) if kind in kinds and value.ndim else value


@lru_cache(maxsize=1024)
def compiled(code: str, columns: tuple[str, ...]) -> CodeType:
    tree = _Rewriter(columns).visit(ast.parse(code, mode="eval"))
    return compile(ast.fix_missing_locations(tree), "<formula>", "eval")


class _Rewriter(ast.NodeTransformer):
    """Integers wrap around in a cube, and booleans do not add up, so both become floats. They stay
    whole where they are labels, positions or bits: C(year // 10), table[code], flags & 1.
    """

    def __init__(self, columns: tuple[str, ...]) -> None:
        self._columns, self._whole, self._calls = columns, False, 0

    def _within(self, node: ast.expr, whole: bool) -> Any:
        outer, self._whole = self._whole, whole
        node = self.visit(node)
        self._whole = outer
        return node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return _real(node, "iu") if node.id in self._columns and not self._whole else node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        whole = isinstance(node.op, _LOGICAL) or (self._whole and not isinstance(node.op, ast.Pow))
        left, right = self._within(node.left, whole), self._within(node.right, whole)
        if not whole:
            left, right = _real(left, "biu"), _real(right, "biu")
        return ast.BinOp(left, node.op, right)

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        sides = [self._within(n, isinstance(n, ast.Name)) for n in (node.left, *node.comparators)]
        return ast.Compare(sides[0], node.ops, sides[1:])

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        return ast.Subscript(self.visit(node.value), self._within(node.slice, True), node.ctx)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        converts = getattr(node.func, "attr", "") == "astype"
        labels = getattr(node.func, "id", "") in ("C", "hashed")
        function = self._within(node.func, self._whole or converts)
        arguments = [self._within(argument, self._whole or labels) for argument in node.args]
        keywords = [self.visit(keyword) for keyword in node.keywords]
        self._calls += 1
        site = ast.Constant(self._calls)
        return ast.Call(ast.Name(CALL, ast.Load()), [site, function, *arguments], keywords)

    def visit(self, node: ast.AST) -> Any:
        # Code that runs once for each value has no single result to remember.
        return node if isinstance(node, ast.Lambda | _COMPREHENSIONS) else super().visit(node)


def _real(node: ast.expr, kinds: str) -> ast.expr:
    return ast.Call(ast.Name(REAL, ast.Load()), [node, ast.Constant(kinds)], [])
