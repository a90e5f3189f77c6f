"""Digests of what decides a score, so that scores of different rules are never taken as alike.

They follow the loaded objects from a world's class to every function, constant and file that it
names. So comments, drawing, other classes in the file and the file's place do not count. A library
counts by name only, and a file whose name is computed is missed.
"""

import ast
import dis
import hashlib
import linecache
import os
import sys
import sysconfig
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cached_property, lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch

from envs_torch import Role, World
from envs_torch.roles import whole_world
from envs_torch.settings import expand

ONLY_SHOWN = ("scene", "controls", "places", "render")
NO_RULE = {"rule": False}  # the metadata of a setting that is about the policy, and not the game
# What `World` itself says of these changes no score, so stored digests hold without them.
UNUSED_BY_DEFAULT = ("roles", "sides", "for_matches", "__init_subclass__")
MUTATORS = ("append", "extend", "add", "update", "setdefault", "pop", "clear", "insert")
SCALARS = (type(None), int, float, complex, bytes, range, slice, torch.dtype)
MAX_FILE_BYTES = 2**26  # of a larger file, the size and this much count
# The `code` digests of shipped worlds before a rewrite after which they play the same episodes.
REWRITTEN = (
    "29bfc5b9a98e",  # snake, with one size only
    "2330654e752d",  # bees, with scripted homing only
)


def rules_digest(part: Any) -> str:
    """Of a world's or a policy's settings and code, and the files that either names."""
    part = whole_world(part)
    return _digest(part, _code_of(part), _settings(part))


def score_stamp(world: World) -> dict[str, str]:
    """What is stored with a champion's score, which it got in the world for evaluation."""
    return {"rules": rules_digest(world.for_evaluation()), "code": code_digest(world)}


def without_retired_digests(stored: Any) -> Any:
    """A score or a checkpoint. One of a world since rewritten reads as from before the digests."""
    if not (isinstance(stored, dict) and stored.get("code") in REWRITTEN):
        return stored
    return {key: stored[key] for key in stored if key not in ("code", "rules", "training_rules")}


def code_digest(part: Any) -> str:
    """Of the code of a world or a policy, and the files that it names, whatever the settings."""
    part = whole_world(part)
    return _digest(part, _code_of(part))


def _code_of(part: Any) -> list[Any]:
    """A world whose rules lie outside its class names them in `rule_sources`."""
    return part.rule_sources() if hasattr(part, "rule_sources") else [type(part)]


def _settings(part: Any) -> dict[str, Any]:
    ruling = [one.name for one in fields(part) if one.init and one.metadata != NO_RULE]
    return {name: getattr(part, name) for name in ruling}


def _digest(part: Any, *roots: Any) -> str:
    walk = _Walk(type(part), set())
    walk.follow(roots)
    if written := walk.written:  # such as a cache, whose content depends on what has been played
        walk = _Walk(type(part), written)
        walk.follow(roots)
    return walk.hash.hexdigest()[:12]


class _Walk:
    def __init__(self, kind: type, ignored: set[str]) -> None:
        self.hash = hashlib.sha256()
        self.written: set[str] = set()
        self._kind, self._ignored = kind, ignored
        self._packages = {_package(base.__module__) for base in kind.__mro__} | {"envs_torch"}
        self._packages -= {*sys.stdlib_module_names, "torch"}
        self._seen: dict[int, tuple[int, Any]] = {}
        self._folders = [Path()]  # in which a text may name a file
        self._queue: deque[tuple[Any, list[Path]]] = deque()

    def follow(self, root: Any) -> None:
        self.add(root)
        while self._queue:
            value, self._folders = self._queue.popleft()
            with suppress(Exception):  # looking into a user's object can raise anything
                self._visit(value)

    def add(self, value: Any) -> None:
        self._queue.append((value, self._folders))

    def _visit(self, value: Any) -> None:
        if isinstance(value, Enum):
            self.add([value.name, value.value])
        elif isinstance(value, np.generic):
            self.add(value.item())
        elif isinstance(value, SCALARS):
            self._note(value)
        elif isinstance(value, str | os.PathLike):
            self._add_text(value)
        elif isinstance(value, torch.Tensor):
            dense = value.to_dense()
            self.add((dense.float() if dense.dtype is torch.bfloat16 else dense).numpy(force=True))
        elif isinstance(value, np.ndarray):
            self._note(value.shape)
            self.add(value.tolist() if value.dtype.hasobject else _short(value.tobytes()))
        elif isinstance(value, set | frozenset):
            # Objects that are told apart only by their address have no order that lasts.
            ordered = sorted((one for one in value if " at 0x" not in repr(one)), key=repr)
            self.add([len(value), ordered])
        elif isinstance(value, tuple):  # whether equal ones are one object is up to Python
            self._add_object(value)
        elif id(value) in self._seen:
            self._note("again", self._seen[id(value)][0])
        else:
            self._seen[id(value)] = len(self._seen), value
            self._add_object(value)

    def _add_object(self, value: Any) -> None:
        if isinstance(value, type):
            self._add_class(value)
        elif isinstance(value, list | tuple):
            self._note("list", len(value))
            for item in (*value, *([type(value)] if hasattr(value, "_fields") else [])):
                self.add(item)
        elif isinstance(value, Mapping):
            self.add(list(value.items()))
        elif isinstance(value, FunctionType) and self._is_own(value.__globals__):
            self._add_function(value)
        elif isinstance(value, ModuleType):
            self._note("module")
        elif isinstance(value, property):
            self.add(value.fget)
        elif isinstance(value, cached_property):
            self.add(value.func)
        elif isinstance(value, partial):
            self.add([value.func, value.args, value.keywords])
        elif isinstance(value, MethodType):
            self.add([value.__func__, value.__self__])
        elif hasattr(value, "__wrapped__"):
            self.add(value.__wrapped__)
        elif isinstance(value, torch.nn.Module):
            self.add([type(value), list(value.children()), list(value.state_dict().values())])
        elif isinstance(value, Role):
            self.add([value.inputs, value.outputs, value.agents])
        elif is_dataclass(value):
            self.add([type(value), _settings(value)])
        elif isinstance(value, SimpleNamespace) or self._is_own_class(type(value)):
            held = getattr(value, "__dict__", {})
            self.add(type(value))
            self._add_named({k: v for k, v in held.items() if not _is_cached(type(value), k)})
        else:
            self._note(getattr(value, "__name__", None))

    def _add_class(self, kind: type) -> None:
        if not self._is_own_class(kind):
            self._note(kind.__name__)
            return
        if issubclass(kind, Enum):
            self.add(list(kind))
        left_out = {"_abc_impl", "_is_protocol", "_make", "_replace", "_asdict", *ONLY_SHOWN}
        if kind is World:
            left_out |= {*UNUSED_BY_DEFAULT}
        if kind in self._kind.__mro__:  # a default counts as the setting that it gives
            left_out |= {field.name for field in fields(self._kind) if field.init}
        members = {
            name: member
            for name, member in vars(kind).items()
            if name not in left_out and not _is_generated(name, member)
        }
        self._add_named(members)
        self.add(kind.__bases__)

    def _add_function(self, function: FunctionType) -> None:
        code, scope = function.__code__, function.__globals__
        reading = _read(code, code.co_filename)
        self._note(reading.shape)
        self.written |= reading.written
        named = {name: scope[name] for name in reading.names if name in scope}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # an empty cell
                named[name] = cell.cell_contents
        modules = [item for item in named.items() if isinstance(item[1], ModuleType)]
        for prefix, module in modules:  # which grows
            members = vars(module) if self._is_own(vars(module)) else {}
            for name in reading.attributes & members.keys():
                member = named[f"{prefix}.{name}"] = members[name]
                if isinstance(member, ModuleType) and prefix.count(".") < 3:
                    modules.append((f"{prefix}.{name}", member))
        named.pop("__file__", None)
        named.pop("__name__", None)
        folders = [Path(), Path(code.co_filename).parent]
        folders += [one for one in named.values() if isinstance(one, Path)]
        inner = [
            folder / text for folder in folders for text in reading.texts if text.isidentifier()
        ]
        folders += filter(os.path.isdir, inner)  # as in `HERE / "levels" / "first.txt"`
        self._folders = folders
        self.add([reading.texts, function.__defaults__, function.__kwdefaults__])
        self._add_named(named)
        for name in reading.imports:  # which may not have happened yet
            spec = sys.modules[name].__spec__ if name in sys.modules else find_spec(name)
            file = spec.origin if spec and spec.has_location else None
            if file and self._is_own({"__name__": name, "__file__": file}):
                self._note(_content(Path(file)))

    def _add_named(self, values: Mapping[str, Any]) -> None:
        for name in sorted(values):
            if name.rpartition(".")[2] not in self._ignored or callable(values[name]):
                self._note(name)
                self.add(values[name])

    def _add_text(self, value: str | os.PathLike[str]) -> None:
        """The name of a file stands for its content, and that of a folder of data for its files."""
        text = os.fspath(value)
        may_be_path = text.strip("./\\~ ") and "\n" not in text and len(text) < 1000
        for folder in self._folders if may_be_path else ():
            with suppress(OSError, ValueError):
                path = folder / expand(text)
                named_as_path = text != value or any(mark in text for mark in "./\\")
                if named_as_path and path.is_file():
                    return self._note(_content(path))
                if named_as_path and path.is_dir():
                    files = sorted(file for file in path.glob("[!.]*") if file.is_file())
                    is_data = not any(file.suffix in (".py", ".ipynb") for file in files)
                    return self._note([_content(file) for file in files if is_data])
        return self._note(text.replace("\r\n", "\n"))

    def _is_own_class(self, kind: type) -> bool:
        if kind is self._kind and kind.__module__ in ("abc", "types"):  # made by a call
            return True
        module = sys.modules.get(kind.__module__)
        return self._is_own(vars(module) if module else {"__name__": kind.__module__})

    def _is_own(self, scope: Mapping[str, Any]) -> bool:
        """Whether a module belongs to the world's author, and is no library."""
        package, file = _package(scope.get("__name__") or ""), scope.get("__file__")
        if package == "neuroevo" or package in self._packages:
            return package != "neuroevo"
        if not file:  # a notebook, or a part of Python
            return package not in sys.stdlib_module_names and package != "torch"
        installed = "site-packages" in file or "dist-packages" in file
        return not installed and not file.startswith(sysconfig.get_path("stdlib"))

    def _note(self, *values: Any) -> None:
        self.hash.update(repr(values).encode())


class _Reading(NamedTuple):
    shape: bytes  # of its source if there is one, which holds in any Python, or else its bytecode
    names: frozenset[str]  # the globals that it reads
    attributes: frozenset[str]
    texts: tuple[str, ...]
    imports: tuple[str, ...]
    written: frozenset[str]  # the names whose objects it changes


@lru_cache(4096)
def _read(code: CodeType, file: str) -> _Reading:
    steps = list(_instructions(code))

    def arguments(*operations: str) -> list[Any]:
        return [step.argval for step in steps if step.opname in operations]

    written = {*arguments("STORE_GLOBAL")}
    linecache.checkcache(file)
    source = "".join(linecache.getlines(file))
    found = _definitions(source).get((code.co_name, code.co_firstlineno), [])
    nodes = [node for definition in found for node in ast.walk(definition)]
    if nodes:
        shape = [_describe(node) for node in nodes]
        constants = [node.value for node in nodes if isinstance(node, ast.Constant)]
        local = {*arguments("STORE_FAST"), *code.co_varnames, *code.co_cellvars}
        written |= {name for node in nodes for name in _written_by(node, local)}
    else:
        constants = [one for one in arguments("LOAD_CONST") if not isinstance(one, CodeType)]
        shape = [(step.opname, _operand(step.argval)) for step in steps]
    return _Reading(
        _short(repr(shape).encode()),
        frozenset(arguments("LOAD_GLOBAL", "LOAD_NAME")),
        frozenset(arguments("LOAD_ATTR", "LOAD_METHOD")),
        tuple(one for one in constants if isinstance(one, str)),
        tuple(_package(name) for name in arguments("IMPORT_NAME") if name),
        frozenset(written),
    )


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _operand(value: Any) -> Any:
    if isinstance(value, frozenset):
        return sorted(value, key=repr)
    return None if isinstance(value, CodeType) else value


@lru_cache(64)
def _definitions(source: str) -> dict[tuple[str, int], list[ast.AST]]:
    """The functions by name and first line."""
    found: dict[tuple[str, int], list[ast.AST]] = {}
    with suppress(SyntaxError):  # the file is being edited
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.FunctionDef):
                node.body, node.returns = node.body[bool(ast.get_docstring(node)) :], None
                line = min([node.lineno, *(one.lineno for one in node.decorator_list)])
                found.setdefault((node.name, line), []).append(node)
            elif isinstance(node, ast.Lambda):
                found.setdefault(("<lambda>", node.lineno), []).append(node)
            elif isinstance(node, ast.arg):
                node.annotation = None
    return found


def _describe(node: ast.AST) -> tuple[str, Any]:
    """Without the empty fields, which differ between versions of Python."""
    parts = [
        (name, [isinstance(one, ast.AST) or one for one in value])
        if isinstance(value, list)
        else (name, isinstance(value, ast.AST) or value)
        for name, value in ast.iter_fields(node)
        if value is not None and value != []
    ]
    return type(node).__name__, parts


def _written_by(node: ast.AST, local: set[str]) -> list[str]:
    if isinstance(node, ast.Nonlocal):
        return node.names
    if not isinstance(node, ast.Subscript | ast.Attribute):
        return []
    if isinstance(node.ctx, ast.Load) and getattr(node, "attr", "") not in MUTATORS:
        return []
    if isinstance(target := node.value, ast.Name):
        return [] if target.id in local else [getattr(node, "attr", target.id), target.id]
    return [target.attr] if isinstance(target, ast.Attribute) else []


def _is_generated(name: str, member: Any) -> bool:
    """What Python adds to a class, which differs between its versions."""
    if not (name.startswith("_") and name.endswith("_")):
        return False
    code = getattr(member, "__code__", None)
    return code is None or code.co_qualname != member.__qualname__


def _is_cached(kind: type, name: str) -> bool:
    return isinstance(getattr(kind, name, None), cached_property)


def _content(path: Path) -> bytes:
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES)
    size = b"%d" % path.stat().st_size if len(content) == MAX_FILE_BYTES else b""
    return _short(size + content.replace(b"\r\n", b"\n"))


def _short(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


def _package(module: str) -> str:
    return module.partition(".")[0]
