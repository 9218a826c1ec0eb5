"""Taking annotations and docstrings out of a Python module, and telling those that could act."""

import ast
import copy
import re
from typing import Any

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_INERT = (
    *(ast.Name, ast.Attribute, ast.Subscript, ast.Tuple, ast.List, ast.Starred, ast.Constant),
    *(ast.BinOp, ast.BitOr, ast.UnaryOp, ast.USub, ast.Load),
)
# Any other base, like any decorator or metaclass, may turn annotated names into fields.
_PLAIN_BASE = re.compile(r"object|ABC|Generic|dict|list|set|tuple|str|int|\w*(Error|Exception)")


class Stripped(ast.NodeTransformer):
    """A module's `tree` without its docstrings and its `annotations`, which are kept aside."""

    def __init__(self, tree: ast.Module) -> None:
        self.annotations: list[ast.expr] = []
        self.aliases: set[ast.AST] = set()  # the assignments that were marked `TypeAlias`
        self._scopes: list[ast.AST] = []
        self.tree: ast.Module = self.visit(tree)

    def _visit_scope(self, node: Any) -> Any:
        if ast.get_docstring(node, clean=False) is not None:
            del node.body[0]
        if isinstance(node, _FUNCTIONS) and node.returns:
            self.annotations.append(node.returns)
            node.returns = None
        self._scopes.append(node)
        self.generic_visit(node)
        self._scopes.pop()
        return node

    visit_Module = visit_ClassDef = visit_FunctionDef = visit_AsyncFunctionDef = _visit_scope

    def visit_Pass(self, node: ast.Pass) -> None:
        """A docstring may take its place."""

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> list[ast.AST]:
        """Give each name a statement of its own, so that one can be added to a list."""
        singles = [copy.copy(node) for _ in node.names]
        for single, name in zip(singles, node.names, strict=True):
            single.names = [name]
        return [*singles]

    visit_ImportFrom = visit_Import

    def visit_arg(self, node: ast.arg) -> ast.arg:
        if node.annotation:
            self.annotations.append(node.annotation)
            node.annotation = None
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        self.annotations.append(node.annotation)
        scope, kind = self._scopes[-1], last_name(node.annotation)
        if isinstance(scope, ast.ClassDef) and _may_have_fields(scope) and kind != "ClassVar":
            node.annotation = ast.Constant(kind if kind in ("InitVar", "KW_ONLY") else "a field")
            return node
        if node.value:
            assignment = ast.copy_location(ast.Assign([node.target], node.value), node)
            if kind == "TypeAlias":
                self.aliases.add(assignment)
            return assignment
        if _only_declares(node.target, scope):
            return None
        node.annotation = ast.Constant(...)
        return node


def _may_have_fields(node: ast.ClassDef) -> bool:
    has_plain_bases = all(_PLAIN_BASE.fullmatch(last_name(base)) for base in node.bases)
    return bool(node.decorator_list or node.keywords) or not has_plain_bases


def _only_declares(target: ast.expr, scope: ast.AST) -> bool:
    """`f().x: int` calls `f`, and in a function `x: int` hides any `x` outside it."""
    if not isinstance(target, ast.Name):
        return isinstance(target, ast.Attribute) and isinstance(target.value, ast.Name)
    if not isinstance(scope, _FUNCTIONS):
        return True
    nodes = list(ast.walk(scope))
    bare = {node.target for node in nodes if isinstance(node, ast.AnnAssign) and not node.value}
    names = (node for node in nodes if isinstance(node, ast.Name) and node not in bare)
    return any(isinstance(name.ctx, ast.Store) and name.id == target.id for name in names)


def last_name(node: ast.expr) -> str:
    """Return `ClassVar` for `typing.ClassVar[int]`, quoted or not."""
    return ast.unparse(node).strip("'\"").partition("[")[0].rpartition(".")[2]


def is_inert(node: ast.AST) -> bool:
    """Say whether it only names a type. Quoted text counts, since `get_type_hints` evaluates it."""
    if isinstance(node, ast.Subscript) and last_name(node) == "Literal":
        return all(isinstance(part, _INERT) for part in ast.walk(node))
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        try:
            return is_inert(ast.parse(f"({node.value})", mode="eval").body)
        except SyntaxError, ValueError:
            return True
    return isinstance(node, _INERT) and all(map(is_inert, ast.iter_child_nodes(node)))
