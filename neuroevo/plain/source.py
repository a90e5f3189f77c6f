"""Finds the syntax of a function, in a file or a notebook's cell."""

import __future__

import ast
import linecache
import warnings
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType

Function = ast.FunctionDef | ast.Lambda


@lru_cache(maxsize=4096)
def syntax_of(code: CodeType, filename: str) -> tuple[Function, str] | None:
    """The function and the name of its class, if the text at hand compiles to this very code.

    Equal code may come from several files, so the name is part of the cache's key.
    """
    for _ in range(2):
        text = "".join(linecache.getlines(filename))
        if found := _find(code, text):
            return found
        linecache.checkcache(filename)
    return None


def _find(code: CodeType, text: str) -> tuple[Function, str] | None:
    flags = code.co_flags & __future__.annotations.compiler_flag
    try:
        statements = _parsed(text).body
    except SyntaxError:
        return None
    around = [s for s in statements if _first_line(s) <= code.co_firstlineno <= (s.end_lineno or 0)]
    # A notebook compiles each statement alone, which gives slightly different code.
    if not any(code in _compiled(tuple(part), flags) for part in (statements, around)):
        return None
    candidates = [
        (node, owner)
        for statement in around
        for node, owner in _functions(statement, "")
        if (_first_line(node), getattr(node, "name", "<lambda>"))
        == (code.co_firstlineno, code.co_name)
    ]
    return max(candidates, key=lambda found: _instructions_in(found[0], code), default=None)


@lru_cache(maxsize=32)
def _parsed(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


@lru_cache(maxsize=64)
def _compiled(statements: tuple[ast.stmt, ...], flags: int) -> list[CodeType]:
    module, flags = ast.Module(list(statements), []), flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    with warnings.catch_warnings(action="ignore"):
        codes = [compile(module, "", "exec", flags, dont_inherit=True)]
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
    return codes


def _first_line(node: ast.stmt | ast.expr) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def _functions(node: ast.AST, owner: str) -> Iterator[tuple[Function, str]]:
    if isinstance(node, Function):
        yield node, owner
    for child in ast.iter_child_nodes(node):
        yield from _functions(child, node.name if isinstance(node, ast.ClassDef) else owner)


def _instructions_in(node: Function, code: CodeType) -> tuple[int, int]:
    """Tells the lambdas of one line apart. Of nested ones, the innermost that fits is greatest."""
    if not isinstance(node, ast.Lambda):
        return 0, 0
    body = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    spans = (span for span in code.co_positions() if None not in span)
    return sum(start <= (a, c) and (b, d) <= end for a, b, c, d in spans), body.col_offset
