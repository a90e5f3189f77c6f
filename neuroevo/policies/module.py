"""Makes a policy of any `nn.Module`."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, fields, make_dataclass
from functools import cache, cached_property, partial
from threading import RLock
from typing import Any, ClassVar, cast, get_type_hints

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from envs_torch import Observation, World
from neuroevo.errors import UserError
from neuroevo.policies.cells import PlainCells
from neuroevo.policies.copying import bypass_wrappers, copy_module, uncompiled, unwrapped
from neuroevo.policies.hidden_state import keeps_state
from neuroevo.policies.network import cut, input_count
from neuroevo.policies.policy import Policy
from neuroevo.schema import plain

GIVEN = ("inputs", "outputs", "world")  # to a constructor that names them
_swapping = RLock()  # functional_call swaps a module's parameters for as long as it runs


@dataclass(frozen=True)
class ModulePolicy(Policy):
    """The genome is the module's trainable parameters, in order.

    It runs in eval mode, from `[batch, inputs]` to `[batch, outputs]`. If it has a `memory_size`,
    it also takes and returns a `[batch, memory_size]` memory, which starts at zero.
    """

    world: World

    MAKE: ClassVar[Callable[..., nn.Module]]

    def __post_init__(self) -> None:
        """Plays a step, so that a fault shows at once and no engine traces the construction."""
        genomes = self.first_genome().expand(2, -1)
        seen = {group: torch.zeros(len(names)) for group, names in self.world.inputs.items()}
        try:
            with torch.no_grad():
                torch.vmap(lambda g: self.act(g, seen, self.start(g), torch.tensor(0))[0])(genomes)
        except Exception as error:  # the user's module can raise anything
            raise UserError(
                f"policy: {type(self).__name__} cannot run for many genomes at once. It must draw "
                "no random numbers, and use torch.where in place of `if` or .item() on a tensor. "
                f"{type(error).__name__}: {str(error).partition('. ')[0]}"
            ) from error

    @property
    def genes(self) -> int:
        return sum(part.numel() for part in self._evolved(self._network).values())

    def first_genome(self) -> Tensor:
        parts = [part.detach().flatten() for part in self._evolved(self._network).values()]
        return torch.cat([torch.zeros(0), *parts])

    def architecture(self) -> dict[str, Any]:
        evolved = self._evolved(self._network)
        return {"parameters": {name: list(part.shape) for name, part in evolved.items()}}

    def start(self, genome: Tensor) -> Any:
        size = memory_size(self._network)
        return genome.new_zeros(size) if size else ()

    def act(
        self, genome: Tensor, observation: Observation, memory: Any, key: Tensor
    ) -> tuple[Tensor, Any]:
        signal = torch.cat([observation[group] for group in self.world.inputs])
        given = (signal[None], memory[None]) if memory_size(self._network) else (signal[None],)
        fixed, shapes = self._layout
        weights = {name: tensor.to(genome.device) for name, tensor in fixed.items()}
        weights |= dict(zip(shapes, cut(genome, list(shapes.values())), strict=True))
        # The cells and attention take the forms that vmap batches.
        with _swapping, uncompiled(), PlainCells(), sdpa_kernel(SDPBackend.MATH):
            result = torch.func.functional_call(self._stand_in, weights, given)
        # Flattened and not indexed, since a module that calls `squeeze` drops a batch of one.
        if len(given) == 2:
            return result[0].flatten(), result[1].flatten()
        return result.flatten(), memory

    def module(self, genome: Tensor) -> nn.Module:
        network = copy_module(self._network)
        parameters = list(self._evolved(network).values())
        genes = cut(genome.cpu(), [part.shape for part in parameters])
        for parameter, part in zip(parameters, genes, strict=True):
            parameter.detach().copy_(part)
        return network

    @cached_property
    def _network(self) -> nn.Module:
        make, world = type(self).MAKE, self.world
        given = dict(zip(GIVEN, (input_count(world), len(world.outputs), world), strict=True))
        settings = {
            f.metadata["argument"]: getattr(self, f.name) for f in fields(self) if f.name != "world"
        }
        settings |= {name: given[name] for name in GIVEN if name in _arguments(make)}
        wanted = f"[batch, {given['inputs']}] observations to [batch, {given['outputs']}] actions"
        try:
            with torch.random.fork_rng(devices=()), torch.no_grad(), uncompiled():
                torch.default_generator.manual_seed(0)  # the same first weights in every run
                network = unwrapped(make(**settings))
                bypass_wrappers(network)
                network.to("cpu", torch.float32).eval()
                example = example_inputs(network, world)
                self._require_no_state(network, example)
                result = network(*example)  # which also gives lazy layers their sizes
        except UserError:
            raise
        except Exception as error:  # the user's module can raise anything
            cause = f"{type(error).__name__}: {error}"
            raise UserError(f"policy: {type(self).__name__} must map {wanted}. {cause}") from error
        results = result if isinstance(result, tuple | list) else [result]
        shapes = [list(getattr(part, "shape", ())) for part in results]
        expected = [[2, given["outputs"]], *(list(memory.shape) for memory in example[1:])]
        if shapes != expected or (len(example) == 1 and results is result):
            raise UserError(
                f"policy: {type(self).__name__} must map {wanted}, with a memory only if it has a "
                f"memory_size. For a batch of 2 it returns the shapes {shapes}, not {expected}."
            )
        return network

    def _require_no_state(self, network: nn.Module, example: tuple[Tensor, ...]) -> None:
        stateful = False
        # A module that cannot run at all fails again in the checks that follow, and is told why.
        with torch.random.fork_rng(devices=()), suppress(Exception):
            stateful = keeps_state(network, [x.shape[1] for x in example], self.world.max_steps)
        if stateful:
            raise UserError(
                f"policy: {type(self).__name__} gives another result for the same input when it is "
                "called again. It must draw no random numbers, and state that it keeps on self "
                "would be lost, since all episodes share one module. Give it a memory_size, and a "
                "forward(observation, memory) that returns the action and the next memory."
            )

    @cached_property
    def _stand_in(self) -> nn.Module:
        """The copy whose parameters `act` swaps."""
        network = copy_module(self._network)
        for layer in network.modules():
            if isinstance(layer, nn.RNNBase):  # on a GPU it would repack them for cuDNN
                vars(layer)["flatten_parameters"] = lambda: None
        return network

    @cached_property
    def _layout(self) -> tuple[dict[str, Tensor], dict[str, torch.Size]]:
        """The tensors that do not evolve, and the shapes of those that do."""
        network, evolved = self._network, self._evolved(self._network)
        tensors = [*network.named_parameters(), *network.named_buffers()]
        fixed = {name: tensor for name, tensor in tensors if name not in evolved}
        return fixed, {name: part.shape for name, part in evolved.items()}

    @staticmethod
    def _evolved(network: nn.Module) -> dict[str, nn.Parameter]:
        return {name: part for name, part in network.named_parameters() if part.requires_grad}


def memory_size(network: nn.Module) -> int:
    return getattr(network, "memory_size", 0)


def example_inputs(network: nn.Module, world: World) -> tuple[Tensor, ...]:
    """A batch of two, since an export takes a batch of one to be a fixed size."""
    observation, size = torch.zeros(2, input_count(world)), memory_size(network)
    return (observation, torch.zeros(2, size)) if size else (observation,)


def as_policy(choice: Any) -> Any:
    """The policy class for a module or a module's class. Anything else is returned as it is."""
    if isinstance(choice, nn.Module):
        if isinstance(choice, torch.jit.ScriptModule):
            raise UserError("policy: a TorchScript module cannot be evolved. Pass the original.")
        try:
            frozen = copy_module(unwrapped(choice))
        except Exception as error:  # the user's module can hold anything
            raise UserError(f"policy: {type(choice).__name__} cannot be copied: {error}") from error
        return _policy_class(type(frozen), lambda: copy_module(frozen), [])
    if isinstance(choice, type) and issubclass(choice, nn.Module):
        return _from_constructor(cast(Any, choice))
    return choice


@cache
def _from_constructor(kind: type[nn.Module]) -> type:
    """The constructor's arguments become settings, where a config can hold their defaults."""
    try:
        hints = get_type_hints(kind.__init__)
    except NameError:  # a type that is imported only for checkers
        hints = {}
    settings: list[tuple[str, Any, Any]] = []
    for name, argument in _arguments(kind).items():
        default, hint = argument.default, hints.get(name, Any)
        if name in GIVEN:
            continue
        # A field would hide the policy's method of that name, and `policy.name` is the class.
        own = f"{name}_" if name in ("name", "MAKE") or hasattr(ModulePolicy, name) else name
        names = {"argument": name, "setting": own if name == "name" else name}
        if default is argument.empty:
            settings.append((own, hint, field(metadata=names)))
        elif _is_plain(default):
            fresh = partial(deepcopy, default)
            settings.append((own, hint, field(default_factory=fresh, metadata=names)))
    return _policy_class(kind, kind, settings)


def _policy_class(kind: type, make: Callable[..., nn.Module], settings: list[Any]) -> type:
    made = make_dataclass(
        kind.__name__,
        settings,
        bases=(ModulePolicy,),
        namespace={"MAKE": staticmethod(make)},
        frozen=True,
        kw_only=True,
    )
    made.__module__ = kind.__module__
    return made


def _arguments(make: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    named = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
    return {n: one for n, one in inspect.signature(make).parameters.items() if one.kind in named}


def _is_plain(value: Any) -> bool:
    try:
        plain(value)
    except UserError:
        return False
    return True
