"""Rewrites a function so that its control flow, calls and subscripts go through `hooks`.

Each block becomes an inner function that shares the variables. Line numbers stay the author's.
"""

import ast
from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import lru_cache
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from neuroevo.plain.source import Function, syntax_of

HOOKS = "_plain_"
_SCOPES = ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef
_LEFT_ALONE = ast.Yield, ast.YieldFrom, ast.Await, ast.Global, ast.TryStar
_FOLDS = "sum", "any", "all", "min", "max"


def rewritten(function: FunctionType, hooks: ModuleType) -> FunctionType | None:
    """None if there is no source, or if it is a generator or uses `global` or `finally`."""
    old = function.__code__
    if HOOKS in old.co_freevars:
        return function
    if (code := _code(old, old.co_filename)) is None:
        return None
    cells = dict(zip(old.co_freevars, function.__closure__ or (), strict=True))
    closure = tuple(CellType(hooks) if name == HOOKS else cells[name] for name in code.co_freevars)
    new = FunctionType(code, function.__globals__, old.co_name, function.__defaults__, closure)
    new.__kwdefaults__ = function.__kwdefaults__
    return new


@lru_cache(maxsize=4096)
def _code(old: CodeType, filename: str) -> CodeType | None:
    if not (found := syntax_of(old, filename)) or not _rewritable(found[0]):
        return None
    node = deepcopy(found[0])
    node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
    if isinstance(node, ast.FunctionDef):
        # Under its own name it would hide the global that a recursive call means.
        node.decorator_list, node.name = [], f"{node.name}_"
    new = _Rewriter(found[1], set(old.co_freevars)).visit(node)
    body = [new if isinstance(new, ast.stmt) else ast.Expr(new)]
    outer = ast.copy_location(_define("outer", [HOOKS, *old.co_freevars], body), node)
    code = compile(ast.fix_missing_locations(ast.Module([outer], [])), filename, "exec")
    for _ in range(2):
        code = next(inner for inner in code.co_consts if isinstance(inner, CodeType))
    return code


def _own_nodes(nodes: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """Those of one scope, without the variables of its comprehensions."""
    for node in nodes:
        yield node
        if isinstance(node, ast.comprehension):
            yield from _own_nodes([node.iter, *node.ifs])
        elif not isinstance(node, _SCOPES):
            yield from _own_nodes(list(ast.iter_child_nodes(node)))


def _rewritable(function: Function) -> bool:
    if isinstance(function, ast.Lambda):
        return not any(isinstance(n, (*_LEFT_ALONE, ast.NamedExpr)) for n in ast.walk(function))
    nodes = _own_nodes(function.body)
    return not any(isinstance(n, _LEFT_ALONE) or getattr(n, "finalbody", None) for n in nodes)


def _assigned(body: Sequence[ast.AST]) -> set[str]:
    names = set()
    for node in _own_nodes(body):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add((node.asname or node.name).partition(".")[0])
        elif isinstance(name := getattr(node, "name", getattr(node, "rest", None)), str):
            names.add(name)
    return names


def _arguments(names: Sequence[str]) -> ast.arguments:
    return ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])


def _define(name: str, arguments: Sequence[str], body: list[ast.stmt]) -> ast.FunctionDef:
    node: Any = ast.parse(f"def {name}(): pass").body[0]
    node.args, node.body = _arguments(arguments), body
    for position in node._attributes:
        delattr(node, position)
    return node


def _name(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _attribute(name: str) -> ast.Attribute:
    return ast.Attribute(_name(HOOKS), name, ast.Load())


def _hook(name: str, *arguments: Any) -> ast.Call:
    given = [one if isinstance(one, ast.AST) else ast.Constant(one) for one in arguments]
    return ast.Call(_attribute(name), given, [])  # type: ignore[arg-type]


def _later(value: ast.expr) -> ast.Lambda:
    return ast.Lambda(_arguments([]), value)


def _cells(names: Sequence[str]) -> ast.Lambda:
    """Its closure gives the hooks these variables, to read and to write."""
    return _later(ast.Tuple([_name(name) for name in names], ast.Load()))


def _terms(node: ast.expr, sign: int = 1) -> list[tuple[int, ast.expr]]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        turn = 1 if isinstance(node.op, ast.Add) else -1
        return _terms(node.left, sign) + _terms(node.right, sign * turn)
    return [(sign, node)]


def _length(start: ast.expr, stop: ast.expr) -> ast.expr | None:
    """`stop - start` without the terms that they share, as the 3 of `i - 1 : i + 2`."""
    left, shared = _terms(stop), False
    for sign, term in _terms(start):
        twins = [one for one in left if (one[0], ast.dump(one[1])) == (sign, ast.dump(term))]
        shared |= bool(twins)
        left.remove(twins[0]) if twins else left.append((-sign, term))
    total: ast.expr = ast.Constant(0)
    for sign, term in left:
        total = ast.BinOp(total, ast.Add() if sign > 0 else ast.Sub(), deepcopy(term))
    calls = any(isinstance(node, ast.Call | ast.NamedExpr) for node in ast.walk(total))
    return total if shared and not calls else None


def _pattern_test(pattern: ast.pattern, subject: str) -> ast.expr | None:
    if isinstance(pattern, ast.MatchValue):
        return ast.Compare(_name(subject), [ast.Eq()], [pattern.value])
    if isinstance(pattern, ast.MatchAs) and not (pattern.pattern or pattern.name):
        return ast.Constant(True)
    if isinstance(pattern, ast.MatchOr):
        tests: list[Any] = [_pattern_test(part, subject) for part in pattern.patterns]
        return ast.BoolOp(ast.Or(), tests) if all(tests) else None
    return None


class _Rewriter(ast.NodeTransformer):
    def __init__(self, owner: str, variables: set[str]) -> None:
        self._owner = owner.lstrip("_")
        self._variables = variables  # of this function and those around it
        self._shared: list[str] = []  # those that its blocks may assign
        self._first = ""  # its first argument, which `super()` means
        self._count = 0

    def visit(self, node: Any) -> Any:
        new = super().visit(node)
        for part in new if isinstance(new, list) else [new]:
            if hasattr(node, "lineno") and not hasattr(part, "lineno"):
                ast.copy_location(part, node)
                # A call is placed on the last line of its attribute, which should be the first.
                part.end_lineno, part.end_col_offset = node.lineno, node.col_offset
        return new

    def _statements(self, body: Sequence[ast.stmt]) -> list[ast.stmt]:
        visited = (self.visit(statement) for statement in body)
        return [part for new in visited for part in (new if isinstance(new, list) else [new])]

    def _temporary(self) -> str:
        self._count += 1
        return f"{HOOKS}{self._count}"

    def _block(self, body: Sequence[ast.stmt], *arguments: str) -> ast.FunctionDef:
        shared = [ast.Nonlocal(self._shared)] if self._shared else []
        statements = [*shared, *self._statements(body), ast.Pass()]
        return _define(self._temporary(), arguments, statements)

    def _with_blocks(self, hook: str, first: ast.expr, *blocks: ast.FunctionDef) -> list[ast.stmt]:
        return [*blocks, ast.Expr(_hook(hook, first, *(_name(block.name) for block in blocks)))]

    def _inner(self, node: Function) -> "_Rewriter":
        given = node.args
        given.defaults = [self.visit(value) for value in given.defaults]
        listed = [*given.posonlyargs, *given.args, *given.kwonlyargs, given.vararg, given.kwarg]
        inner = _Rewriter(self._owner, set(self._variables))
        for argument in filter(None, listed):
            argument.annotation = None
            inner._shared.append(argument.arg)
        inner._variables.update(inner._shared)
        inner._first = self._first or next(iter(inner._shared), "")
        return inner

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        if not _rewritable(node):
            return node
        inner = self._inner(node)
        declared = (n.names for n in _own_nodes(node.body) if isinstance(n, ast.Nonlocal))
        outer = sorted({name for names in declared for name in names})
        fresh = sorted(_assigned(node.body) - {*inner._shared, *outer})
        own = [*inner._shared, *fresh]
        inner._shared = [*own, *outer]
        inner._variables.update(inner._shared)
        body = inner._block(node.body)
        node.returns, node.body = None, [ast.Nonlocal(outer)] if outer else []
        if fresh:
            targets: list[ast.expr] = [ast.Name(name, ast.Store()) for name in fresh]
            node.body.append(ast.Assign(targets, _attribute("UNSET")))
        node.body += [body, ast.Return(_hook("body", _name(body.name), _cells(own), _cells(outer)))]
        return node

    def visit_Lambda(self, node: ast.Lambda) -> Any:
        if _rewritable(node):
            node.body = _hook("passed", self._inner(node)._passed(node.body))
        return node

    def visit_ClassDef(self, node: ast.ClassDef) -> Any:
        return node

    def visit_Nonlocal(self, node: ast.Nonlocal) -> Any:
        return ast.Pass()

    def visit_If(self, node: ast.If) -> Any:
        blocks = self._block(node.body), self._block(node.orelse)
        return self._with_blocks("choose", self._test(node.test), *blocks)

    def visit_While(self, node: ast.While) -> Any:
        blocks = self._block(node.body), self._block(node.orelse)
        return self._with_blocks("while_", _later(self._test(node.test)), *blocks)

    def visit_For(self, node: ast.For) -> Any:
        item = self._temporary()
        first = ast.copy_location(ast.Assign([node.target], _name(item)), node.target)
        blocks = self._block([first, *node.body], item), self._block(node.orelse)
        return self._with_blocks("for_", self.visit(node.iter), *blocks)

    def visit_Match(self, node: ast.Match) -> Any:
        subject = self._temporary()
        chain: list[ast.stmt] = []
        for case in reversed(node.cases):
            if (test := _pattern_test(case.pattern, subject)) is None:
                node.subject = _hook("matched", node.subject)
                return self.generic_visit(node)
            test = ast.BoolOp(ast.And(), [test, case.guard]) if case.guard else test
            chain = [ast.copy_location(ast.If(test, case.body, chain), case.pattern)]
        first = ast.Assign([ast.Name(subject, ast.Store())], self.visit(node.subject))
        return [first, *self._statements(chain)]

    def visit_Return(self, node: ast.Return) -> Any:
        return ast.Expr(_hook("return_", node.value and self._passed(node.value)))

    def visit_Break(self, node: ast.Break) -> Any:
        return ast.Expr(_hook("break_"))

    def visit_Continue(self, node: ast.Continue) -> Any:
        return ast.Expr(_hook("continue_"))

    def visit_Raise(self, node: ast.Raise) -> Any:
        return [ast.Expr(_hook("raising", ast.unparse(node))), self.generic_visit(node)]

    def visit_Assert(self, node: ast.Assert) -> Any:
        text = f"`assert {ast.unparse(node.test)}` fails"
        node.test = _hook("holds", self._test(node.test), text)
        return node

    def visit_Try(self, node: ast.Try) -> Any:
        self.generic_visit(node)
        node.body = [ast.With([ast.withitem(_hook("trying"))], node.body)]
        for handler in node.handlers:
            handler.body.insert(0, ast.Expr(_hook("caught")))
        return node

    def visit_Assign(self, node: ast.Assign) -> Any:
        node.value = self._passed(node.value)
        node.targets = [self.visit(target) for target in node.targets]
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        return self.visit(ast.Assign([node.target], node.value)) if node.value else ast.Pass()

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        op, value = type(node.op).__name__, self.visit(node.value)
        if isinstance(node.target, ast.Name):
            old = self.visit(_name(node.target.id))
            return ast.Assign([node.target], _hook("updated", op, old, value))
        target = self.visit(node.target)
        key = target.slice
        return ast.Expr(_hook("update", target.value, key, op, _later(value)))

    def visit_Delete(self, node: ast.Delete) -> Any:
        if all(isinstance(target, ast.Name) for target in node.targets):
            names: Any = node.targets
            return ast.Assign([ast.Name(n.id, ast.Store()) for n in names], _attribute("UNSET"))
        return self.generic_visit(node)

    def visit_NamedExpr(self, node: ast.NamedExpr) -> Any:
        return _hook("assign", _cells([node.target.id]), self._passed(node.value))

    def visit_Name(self, node: ast.Name) -> Any:
        if isinstance(node.ctx, ast.Load) and node.id in self._variables:
            return _hook("used", node, node.id)
        return node

    def _passed(self, node: ast.expr) -> ast.expr:
        """A value that is only handed on or tested, and so may be None in some episodes."""
        new = self.visit(node)
        if isinstance(node, ast.Name) and isinstance(new, ast.Call):
            new.func = _attribute("passed")
        return new

    def _test(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.BoolOp):
            parts = (_later(self._test(value)) for value in node.values)
            return _hook("and_" if isinstance(node.op, ast.And) else "or_", *parts)
        return _hook("boolean", self._passed(node))

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        parts = (_later(self._passed(value)) for value in node.values)
        return _hook("and_" if isinstance(node.op, ast.And) else "or_", *parts)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return _hook("not_", self._test(node.operand))
        return self.generic_visit(node)

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        sides = (_later(self._passed(side)) for side in (node.body, node.orelse))
        return _hook("choose", self._test(node.test), *sides)

    def visit_Compare(self, node: ast.Compare) -> Any:
        ops = tuple(type(op).__name__ for op in node.ops)
        rest = (_later(self._passed(value)) for value in node.comparators)
        return _hook("compare", ops, self._passed(node.left), *rest)

    def visit_Call(self, node: ast.Call) -> Any:
        name = node.func.id if isinstance(node.func, ast.Name) else None
        if isinstance(node.func, ast.Attribute) and getattr(node.func.value, "id", "") == HOOKS:
            return self.generic_visit(node)
        if name == "super" and not node.args:
            node.args = [_name("__class__"), _name(self._first)]
        if name in _FOLDS and name not in self._variables and len(node.args) == 1:
            self._defer_filter(node.args[0])
        if name == "next" and name not in self._variables and node.args:
            items = node.args[0]
            if isinstance(items, ast.GeneratorExp) and items.generators[-1].ifs:
                self._defer_filter(items)
                return _hook("first", *map(self._passed, node.args))
        arguments = [self._passed(argument) for argument in node.args]
        keywords = [ast.keyword(one.arg, self._passed(one.value)) for one in node.keywords]
        return ast.Call(_attribute("call"), [self.visit(node.func), *arguments], keywords)

    def _defer_filter(self, node: ast.expr) -> None:
        """In `sum(x for x in xs if test)`, the test may differ from episode to episode."""
        if isinstance(node, ast.GeneratorExp | ast.ListComp) and (last := node.generators[-1]).ifs:
            test = ast.BoolOp(ast.And(), [*last.ifs, ast.Constant(True)])
            node.elt, last.ifs = ast.IfExp(test, node.elt, _attribute("LEFT_OUT")), []

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        if getattr(node.value, "id", "") == HOOKS:
            return node
        private = self._owner and node.attr.startswith("__") and not node.attr.endswith("__")
        name = f"_{self._owner}{node.attr}" if private else node.attr
        if isinstance(node.ctx, ast.Load):
            return _hook("attribute", self.visit(node.value), name)
        return ast.Subscript(
            _hook("Attributes", self.visit(node.value)), ast.Constant(name), node.ctx
        )

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        if not isinstance(node.ctx, ast.Load):
            owner = _hook("Items", self.visit(node.value))
            return ast.Subscript(owner, self.visit(node.slice), node.ctx)
        keys: list[ast.expr] = []
        table: ast.expr = node
        while isinstance(table, ast.Subscript):
            keys, table = [table.slice, *keys], table.value
        return _hook("item", self.visit(table), *map(self.visit, keys))

    def visit_Slice(self, node: ast.Slice) -> Any:
        length = node.lower and node.upper and _length(node.lower, node.upper)
        parts = (part and self.visit(part) for part in (node.lower, node.upper, node.step, length))
        return _hook("slice_", *parts)

    def _new(self, node: ast.expr) -> Any:
        self.generic_visit(node)
        return node if isinstance(getattr(node, "ctx", None), ast.Store) else _hook("new", node)

    visit_List = visit_Dict = visit_Set = visit_BinOp = _new

    def visit_ListComp(self, node: ast.ListComp) -> Any:
        if not node.generators[-1].ifs:
            return self._new(node)
        self._defer_filter(node)
        return _hook("filtered", self.generic_visit(node))

    visit_DictComp = visit_SetComp = visit_GeneratorExp = _new
