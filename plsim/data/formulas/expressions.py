"""The Python code of a factor, rewritten so that its calls can be watched and nothing overflows."""

import ast
from functools import lru_cache
from types import CodeType
from typing import Any

from plsim.data.formulas.aliases import label_of

#: The names under which the rewritten code expects `Evaluation.call` and `as_real`.
CALL, REAL = "_plsim_call", "_plsim_real"
_PER_VALUE = ast.Lambda | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_LOGICAL = ast.BitAnd | ast.BitOr | ast.BitXor | ast.LShift | ast.RShift


def as_real(value: Any, kinds: str) -> Any:
    """An array whose type is of these kinds as floats; anything else as it is."""
    kind = getattr(getattr(value, "dtype", None), "kind", "O")
    return value.astype(float) if kind in kinds and value.ndim else value


@lru_cache(maxsize=1024)
def compiled(code: str) -> CodeType:
    tree = _Rewriter().visit(ast.parse(code, mode="eval"))
    return compile(ast.fix_missing_locations(tree), "<formula>", "eval")


class _Rewriter(ast.NodeTransformer):
    """Integers wrap around in a cube, and booleans do not add up, so both become floats. They stay
    whole where they are labels, positions or bits: C(year // 10), table[code], flags & 1.
    """

    _whole, _calls = False, 0

    def _within(self, node: ast.expr, whole: bool) -> Any:
        outer, self._whole = self._whole, whole
        node = self.visit(node)
        self._whole = outer
        return node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return node if self._whole or label_of(node.id) is None else _real(node, "iu")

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
        return node if isinstance(node, _PER_VALUE) else super().visit(node)


def _real(node: ast.expr, kinds: str) -> ast.expr:
    return ast.Call(ast.Name(REAL, ast.Load()), [node, ast.Constant(kinds)], [])
