"""Sees each torch op that a world runs."""

from typing import Any

from torch._ops import OpOverload
from torch.utils._python_dispatch import TorchDispatchMode


class Watcher(TorchDispatchMode):
    def watch(self, op: OpOverload, args: Any, kwargs: dict[str, Any]) -> Any:
        """Runs the op, and gives its result."""
        raise NotImplementedError

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # which spares importing torch.compile

    def __torch_dispatch__(
        self, op: OpOverload, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return self.watch(op, args, kwargs or {})
