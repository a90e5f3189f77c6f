"""How a check names a field and its value."""

from typing import Any

from torch import Tensor
from torch.utils._pytree import keystr, tree_flatten_with_path


def named(tree: Any, name: str) -> dict[str, Any]:
    """A tree's leaves, by names such as `state.position`."""
    return {name + keystr(path): leaf for path, leaf in tree_flatten_with_path(tree)[0]}


def describe(value: Any) -> str:
    if isinstance(value, Tensor):
        return f"{str(value.dtype).removeprefix('torch.')} {list(value.shape)}"
    return f"a Python {type(value).__name__}"
