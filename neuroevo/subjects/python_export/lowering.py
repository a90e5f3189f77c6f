"""Turns a network's ops on one observation into lines of Python on flat lists.

Whatever does not depend on the inputs is computed now, and a change of shape writes no line.
"""

import math
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from neuroevo.policies.cells import PlainCells
from neuroevo.policies.copying import uncompiled
from neuroevo.subjects.python_export import ops

MAX_MATRIX = 2**25  # numbers in the matrix of a convolution or a pooling, before its zeros go


class Unsupported(Exception):
    """Its message completes "This network ..."."""


@dataclass(frozen=True, eq=False)
class Live:
    """A tensor that depends on the inputs: these `places` of the list named `source`."""

    source: str
    length: int
    places: Tensor


class Lowering:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.constants: dict[str, str] = {}  # their names, by their source

    def lower(self, network: nn.Module, inputs: dict[str, Tensor]) -> list[str]:
        """An expression for each of the network's results. `inputs` are examples, by name."""
        graph = _trace(network, list(inputs.values()))
        given, values = iter(inputs.items()), dict[fx.Node, Any]()
        for node in graph.graph.nodes:
            args, kwargs = fx.node.map_arg((node.args, node.kwargs), values.__getitem__)
            if node.op == "placeholder":
                name, example = next(given)
                values[node] = _whole(name, example.shape)
            elif node.op == "get_attr":
                values[node] = operator.attrgetter(node.target)(graph).detach()
            elif node.op == "output":
                results = tree_leaves(args)
            elif node.target is operator.getitem or not _is_live((args, kwargs)):
                values[node] = node.target(*args, **kwargs)
            else:
                values[node] = self._call(node, args, kwargs)
        return [self._flat(result) for result in results]

    def _call(self, node: Any, args: Any, kwargs: Any) -> Any:
        op, result = node.target, node.meta["val"]
        name = op.overloadpacket.__name__.removesuffix("_copy")
        named = {one.name: one.default_value for one in op._schema.arguments}
        named |= dict(zip(named, args, strict=False)) | dict(kwargs)
        first, *others = named.values()
        if name in ops.POINTWISE and not named.get("rounding_mode") and not named.get("decimals"):
            return self._pointwise(ops.POINTWISE[name], named, result.shape)
        if name in ("_to", "copy"):
            return self._converted(named.get("src", first), result)
        if name in ops.REDUCTIONS:
            return self._reduced(ops.REDUCTIONS[name], first, named.get("dim"), result.shape)
        if name in ("full_like", "empty_like"):
            return torch.full(result.shape, named.get("fill_value", 0), dtype=result.dtype)
        if name in ("mm", "bmm", "mv", "dot"):
            return self._product(args[0], args[1], result.shape)
        if name == "addmm":
            product = self._product(named["mat1"], named["mat2"], result.shape)
            terms = named | {"product": product}
            return self._pointwise("{alpha} * {product} + {beta} * {self}", terms, result.shape)
        if name == "embedding" and not _is_live(first):
            rows = self._constant(first.tolist())
            return self._emit(
                f"[a for i in {self._flat(others[0])} for a in {rows}[i]]", result.shape
            )
        if name in ops.MOVES and not _is_live([named.get("index"), named.get("indices")]):
            return self._moved(op, named, args, kwargs)
        if name in ops.LINEAR and not _is_live(others):
            return self._linear(lambda x: op(x, *args[1:], **kwargs), first, result.shape)
        if name in ops.MAX_POOLS and all(user.args[1] == 0 for user in node.users):
            windows = _matrix(lambda x: op(x, *args[1:], **kwargs)[0], first, result[0].shape)
            places = self._constant([row.nonzero()[:, 0].tolist() for row in windows])
            line = f"[max({self._named(first)}[i] for i in window) for window in {places}]"
            return self._emit(line, result[0].shape), None
        raise Unsupported(f"uses {name.strip('_')} in a way that a .py export cannot hold")

    def _pointwise(self, template: str, named: dict[str, Any], shape: torch.Size) -> Live:
        terms, lists = dict[str, str](), dict[str, str]()
        for key in dict.fromkeys(re.findall(r"{(\w+)}", template)):
            value = named[key]
            if isinstance(value, Live) or (isinstance(value, Tensor) and value.numel() != 1):
                terms[key] = "abc"[len(lists)]
                lists[terms[key]] = self._flat(_reshaped(value, lambda x: x.expand(shape)))
            else:
                number = _literal(
                    _numbers(value.reshape(1))[0] if isinstance(value, Tensor) else value
                )
                terms[key] = f"({number})" if number.startswith("-") else number
        for key in [key for key, term in terms.items() if term == "1"]:
            template = template.replace(f"{{{key}}} * ", "")
        source = f"zip({', '.join(lists.values())})" if len(lists) > 1 else lists["a"]
        return self._emit(f"[{template.format(**terms)} for {', '.join(lists)} in {source}]", shape)

    def _converted(self, value: Live | Tensor, like: Tensor) -> Live | Tensor:
        if isinstance(value, Tensor):
            return value.to(like.dtype).expand(like.shape)
        if like.dtype in (torch.float16, torch.bfloat16):
            raise Unsupported(f"rounds to {like.dtype}, which Python's floats do not")
        kind = (
            "float" if like.is_floating_point() else "bool" if like.dtype is torch.bool else "int"
        )
        return self._pointwise(f"{kind}({{self}})", {"self": value}, like.shape)

    def _reduced(self, expression: str, value: Live, dim: Any, shape: torch.Size) -> Live:
        every = list(range(value.places.ndim))
        dims = [dim] if isinstance(dim, int) and every else list(dim or every) if every else []
        last = value.places.movedim(dims, every[len(every) - len(dims) :])
        groups = Live(value.source, value.length, last.reshape(shape.numel(), -1))
        return self._emit(f"[{expression} for group in {self._rows(groups)}]", shape)

    def _product(self, left: Any, right: Any, shape: torch.Size) -> Live:
        left = _reshaped(left, lambda x: torch.atleast_2d(x))
        right = _reshaped(right, lambda x: x[None] if x.ndim == 1 else x.mT)
        rows, columns = self._rows(left), self._rows(right)
        if _shape(left)[:-1] == (1,):
            return self._emit(f"[_dot(row, {self._named(left)}) for row in {columns}]", shape)
        loops = f"for row in {rows} for column in {columns}"
        if len(_shape(left)) == 3:
            pairs = f"for rows, columns in zip({rows}, {columns})"
            loops = f"{pairs} for row in rows for column in columns"
        return self._emit(f"[_dot(row, column) {loops}]", shape)

    def _moved(self, op: Any, named: dict[str, Any], args: Any, kwargs: Any) -> Any:
        """Runs the op on each number's place in a list that joins its arguments."""
        data = tree_leaves([named.get(key) for key in ("self", "src", "tensors")])
        parts = list({id(one): one for one in data if one is not None}.values())
        if len(parts) == 1:
            [pool] = parts
            places = {id(pool): pool.places.contiguous()}
        else:
            sizes = [_shape(part).numel() for part in parts]
            pool = self._emit(" + ".join(map(self._flat, parts)), torch.Size([sum(sizes)]))
            pieces = zip(parts, pool.places.split(sizes), strict=True)
            places = {id(part): own.view(_shape(part)) for part, own in pieces}
        args, kwargs = tree_map(lambda one: places.get(id(one), one), (args, kwargs))
        return tree_map_only(
            Tensor, lambda x: Live(pool.source, pool.length, x), op(*args, **kwargs)
        )

    def _linear(self, function: Any, value: Live, shape: torch.Size) -> Live:
        offsets = function(torch.zeros(value.places.shape)).flatten()
        matrix = _matrix(lambda x: function(x) - offsets.view(shape), value, shape)
        terms = [
            list(zip(row.nonzero()[:, 0].tolist(), _numbers(row[row != 0]), strict=True))
            for row in matrix
        ]
        pairs = f"zip({self._constant(terms)}, {self._flat(offsets)})"
        total = f"b + sum(weight * {self._named(value)}[i] for i, weight in row)"
        return self._emit(f"[{total} for row, b in {pairs}]", shape)

    def _flat(self, value: Live | Tensor) -> str:
        """An expression for its numbers, in order."""
        if isinstance(value, Tensor):
            return self._constant(_numbers(value.flatten()))
        places = value.places.flatten().tolist()
        if places == list(range(value.length)):
            return value.source
        if places and places == list(range(places[0], places[0] + len(places))):
            return f"{value.source}[{places[0]}:{places[-1] + 1}]"
        return f"[{value.source}[i] for i in {self._constant(places)}]"

    def _named(self, value: Live | Tensor) -> str:
        flat = self._flat(value)
        return flat if flat.isidentifier() else self._emit(flat, _shape(value)).source

    def _rows(self, value: Live | Tensor) -> str:
        """An expression for a tensor of two or three axes as nested lists."""
        if isinstance(value, Tensor):
            return self._constant(_numbers(value))
        if value.places.shape[:-1] == (1,):
            return f"[{self._flat(value)}]"
        line = f"[{value.source}[i] for i in row] for row in"
        places = self._constant(value.places.tolist())
        line = (
            f"[{line} {places}]"
            if value.places.ndim == 2
            else f"[[{line} rows] for rows in {places}]"
        )
        return self._emit(line, value.places.shape).source

    def _emit(self, expression: str, shape: torch.Size) -> Live:
        name = f"x{len(self.lines) + 1}"
        self.lines.append(f"{name} = {expression}")
        return _whole(name, shape)

    def _constant(self, numbers: list[Any]) -> str:
        rows = numbers and isinstance(numbers[0], list)
        text = (
            "".join(["[\n", *(f"    {_literal(r)},\n" for r in numbers), "]"])
            if rows
            else _literal(numbers)
        )
        return self.constants.setdefault(text, f"_C{len(self.constants) + 1}")


def _trace(network: nn.Module, examples: Sequence[Tensor]) -> fx.GraphModule:
    def run(*inputs: Tensor) -> Any:
        with uncompiled(), PlainCells(), sdpa_kernel(SDPBackend.MATH):
            return network(*inputs)

    try:
        with torch.no_grad():
            # Some decompositions write in place, so the writes are removed after them.
            graph = make_fx(run, ops.decompositions())(*(one.clone() for one in examples))
            graph = make_fx(torch.func.functionalize(graph), ops.decompositions())(*examples)
    except Exception as error:  # a user's module can fail to trace in many ways
        raise Unsupported(
            f"cannot be traced ({str(error).strip().splitlines()[0].partition(' - ')[0]})"
        ) from error
    for node in list(graph.graph.nodes):
        if node.target is ops.aten.copy_.default and not node.users:  # onto an input
            graph.graph.erase_node(node)
    graph.graph.eliminate_dead_code()
    return graph


def _matrix(function: Any, value: Live, shape: torch.Size) -> Tensor:
    """What each of the value's numbers adds to each of the result's: `[result, value]`."""
    count = value.places.numel()
    if count * shape.numel() > MAX_MATRIX:
        raise Unsupported("has a convolution or a pooling that is too large for a .py export")
    units = (nn.functional.one_hot(torch.tensor(n), count).float() for n in range(count))
    return torch.stack([function(unit.view(value.places.shape)).flatten() for unit in units], 1)


def _whole(name: str, shape: torch.Size) -> Live:
    return Live(name, shape.numel(), torch.arange(shape.numel()).view(shape))


def _is_live(values: Any) -> bool:
    return any(isinstance(leaf, Live) for leaf in tree_leaves(values))


def _shape(value: Live | Tensor) -> torch.Size:
    return value.places.shape if isinstance(value, Live) else value.shape


def _reshaped(value: Live | Tensor, move: Any) -> Any:
    return (
        Live(value.source, value.length, move(value.places))
        if isinstance(value, Live)
        else move(value)
    )


def _numbers(tensor: Tensor) -> list[Any]:
    """With the fewest digits that give a float32 back."""
    if tensor.dtype is torch.float32:
        return tensor.numpy(force=True).astype(str).astype(float).tolist()
    return tensor.tolist()


def _literal(value: Any) -> str:
    """Of numbers only, so that no text can become code."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_literal, value))}]"
    if not isinstance(value, int | float):
        raise Unsupported(f"computes with a {type(value).__name__}")
    return repr(value) if math.isfinite(value) else re.sub("(inf|nan)", r"math.\1", repr(value))
