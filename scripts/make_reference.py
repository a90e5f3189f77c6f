"""Writes docs/reference.md from the signatures and docstrings of the public names."""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
WIDTH = 100
INTRODUCTION = """\
# Reference

Every public name, with its signature. [Python API](python-api.md), \
[Your own world](your-own-world.md), [Policies](policies.md) and [Search](search.md) show them in \
use. `P` counts genomes and `G` genes.

`python scripts/make_reference.py` writes this page from the docstrings."""
RESULTS = (
    "neuroevo.runs.results:Run",
    "neuroevo.runs.results:Sweep",
    "neuroevo.subjects:Subject",
    "neuroevo.subjects.evaluation:Evaluation",
    "neuroevo.analysis.ablation:Ablation",
    "neuroevo.sweeps.report:Report",
    "neuroevo.rendering.replay:Replay",
    "neuroevo.rendering.time_lapse:TimeLapse",
    "neuroevo.viewer.server:Viewer",
    "neuroevo.runs.generation:Generation",
    "neuroevo.api.scoring:Scorer",
    "neuroevo.search.objectives:WorldProblem",
)
# Public in Python's terms, since other modules call them, but not meant for users.
INTERNAL = {"Run.read", "Subject.to_record", "Subject.to_stored", "Outcome.joined"}


class Section(NamedTuple):
    title: str
    words: str
    objects: list[Any]


def sections() -> list[Section]:
    def of(title: str, module: str, words: str = "") -> Section:
        return Section(title, f"From `{module}`. {words}".strip(), _public(module))

    overrides = inspect.getdoc(import_module("neuroevo.api")) or ""
    return [
        of("Functions", "neuroevo", _paragraphs(overrides)[-1]),
        Section("Results", "What those functions give.", list(map(resolve_name, RESULTS))),
        of("Worlds", "envs_torch", "[The toolkit](toolkit.md) has the parts that worlds share."),
        of("Scenes", "envs_torch.scene", "The y axis points down."),
        of("Policies", "neuroevo.policies"),
        of("Searches", "neuroevo.search"),
    ]


def signatures(thing: Any) -> list[str]:
    """Its own, and for a class those of its fields and methods."""
    node = _definition(thing)
    if isinstance(node, ast.FunctionDef):
        return [_signature(node)]
    fields = [line.partition("  # ")[0] for line in _fields(thing, node)]
    return [_class_line(node), *fields, *map(_signature, _methods(node))]


def page() -> str:
    parts = [INTRODUCTION]
    for title, words, objects in sections():
        parts += [f"## {title}", words]
        parts += [part for thing in objects for part in _entry(thing)]
    return "\n\n".join(parts) + "\n"


def _public(name: str) -> list[Any]:
    """The functions and classes in its `__all__`, or else those that it defines."""
    module = import_module(name)
    defined = [key for key, one in vars(module).items() if getattr(one, "__module__", "") == name]
    found = [getattr(module, key) for key in getattr(module, "__all__", defined) if key[0] != "_"]
    return [one for one in found if inspect.isfunction(one) or inspect.isclass(one)]


def _entry(thing: Any) -> Iterator[str]:
    node = _definition(thing)
    yield f"### `{node.name}`"
    if isinstance(node, ast.FunctionDef):
        yield _code([_folded(node)])
    else:
        yield _code([_class_line(node), *(f"    {line}" for line in _fields(thing, node))])
    yield from _paragraphs(ast.get_docstring(node))
    if isinstance(node, ast.ClassDef) and (methods := _methods(node)):
        yield "\n".join(["| Member | |", "|---|---|", *(_row(one, node.name) for one in methods)])


def _definition(thing: Any) -> ast.FunctionDef | ast.ClassDef:
    """From the source, whose annotations read the same in every version of Python."""
    [node] = ast.parse(textwrap.dedent(inspect.getsource(thing))).body
    assert isinstance(node, ast.FunctionDef | ast.ClassDef)
    return node


def _class_line(node: ast.ClassDef) -> str:
    bases = ", ".join(map(ast.unparse, node.bases))
    return f"class {node.name}({bases})" if bases else f"class {node.name}"


def _fields(kind: type, node: ast.ClassDef) -> list[str]:
    """Each with its comment."""
    lines, found = textwrap.dedent(inspect.getsource(kind)).splitlines(), []
    made = [one for one in node.body if getattr(one, "name", "") == "__init__"]
    for one in (*node.body, *(line for method in made for line in ast.walk(method))):
        if isinstance(one, ast.AnnAssign):
            name = ast.unparse(one.target).removeprefix("self.")
            default = _default(one.value) if one in node.body else ""
            comment = "".join(lines[one.lineno - 1].partition("  # ")[1:])
            if not comment and (above := lines[one.lineno - 2].strip()).startswith("# "):
                comment = f"  {above}"
            if not name.startswith("_"):
                found.append(f"{name}: {ast.unparse(one.annotation)}{default}{comment}")
    return found


def _default(value: ast.expr | None) -> str:
    if isinstance(value, ast.Call) and ast.unparse(value.func) == "field":
        given = {keyword.arg: keyword.value for keyword in value.keywords}
        return " = ..." if "default_factory" in given else _default(given.get("default"))
    return "" if value is None else f" = {ast.unparse(value)}"


def _methods(node: ast.ClassDef) -> list[ast.FunctionDef]:
    methods = [one for one in node.body if isinstance(one, ast.FunctionDef)]
    public = [one for one in methods if one.name == "__call__" or not one.name.startswith("_")]
    return [one for one in public if f"{node.name}.{one.name}" not in INTERNAL]


def _arguments(node: ast.FunctionDef) -> list[str]:
    def shown(argument: ast.arg, default: ast.expr | None = None, star: str = "") -> str:
        return star + ast.unparse(argument) + _default(default)

    given, positional = node.args, [*node.args.posonlyargs, *node.args.args]
    defaults = [None] * (len(positional) - len(given.defaults)) + [*given.defaults]
    words = list(map(shown, positional, defaults))
    words += [shown(given.vararg, star="*")] if given.vararg else ["*"] * bool(given.kwonlyargs)
    words += map(shown, given.kwonlyargs, given.kw_defaults)
    words += [shown(given.kwarg, star="**")] if given.kwarg else []
    return [word for word in words if word not in ("self", "cls")]


def _returns(node: ast.FunctionDef) -> str:
    return ast.unparse(node.returns).strip("'") if node.returns else "Any"


def _signature(node: ast.FunctionDef) -> str:
    if any("property" in ast.unparse(one) for one in node.decorator_list):
        return f"{node.name}: {_returns(node)}"
    return f"{node.name}({', '.join(_arguments(node))}) -> {_returns(node)}"


def _folded(node: ast.FunctionDef) -> str:
    if len(signature := _signature(node)) <= WIDTH:
        return signature
    arguments = ",\n".join(f"    {word}" for word in _arguments(node))
    return f"{node.name}(\n{arguments}\n) -> {_returns(node)}"


def _row(node: ast.FunctionDef, owner: str) -> str:
    words = " ".join(_paragraphs(ast.get_docstring(node)))
    is_abstract = "abstractmethod" in map(ast.unparse, node.decorator_list)
    if is_abstract and owner != "Searcher":  # of which a user's own needs only a part
        words = f"**Required.** {words}".strip()
    cells = f"`{_signature(node)}`", words
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _paragraphs(docstring: str | None) -> list[str]:
    return [" ".join(part.split()) for part in (docstring or "").split("\n\n") if part]


def _code(lines: list[str]) -> str:
    return "\n".join(["```py", *lines, "```"])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
    print(f"Wrote {PAGE}")
