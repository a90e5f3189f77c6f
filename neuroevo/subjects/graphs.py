"""Fits a stored network to `policy=neat`: a graph under other caps or inputs, or an MLP."""

from itertools import pairwise

import numpy as np
from torch import Tensor

from neuroevo.errors import UserError
from neuroevo.policies.neat import Graph, GraphNetwork
from neuroevo.policies.neat.activations import NAMES
from neuroevo.policies.network import cut
from neuroevo.subjects.subject import Stored, architecture_of


def graph_genome(
    stored: Stored, policy: GraphNetwork, misfit: str, may_drop_inputs: bool
) -> Tensor:
    """It acts as it did, whatever the policy's input scaling. A new input is not connected."""
    old, new = stored.architecture, architecture_of(policy)
    try:
        if "graph" not in old:
            graph = _from_layers(stored, policy)
        else:
            graph = Graph.read(stored.genome, len(old["inputs"]), policy.outputs)
            if all(old[key] == new[key] for key in ("inputs", "graph")):  # so no bit changes
                policy.require_fit(graph)
                return graph.genome(policy.genes)
            centre, scale = (np.array(old["graph"][key]) for key in ("input_centre", "input_scale"))
            if not centre.shape == scale.shape == (graph.inputs,):
                raise ValueError("it does not have a centre and a scale for each input")
            graph = graph.reading(scale, -centre * scale)
        return policy.genome(_with_inputs(graph, old["inputs"], new["inputs"], may_drop_inputs))
    except ValueError as error:
        raise UserError(f"{misfit} {error}.") from error
    except (KeyError, TypeError, RuntimeError) as error:
        raise UserError(f"{stored.label} does not describe its network: {error!r}") from error


def _with_inputs(graph: Graph, old: list[str], new: list[str], may_drop: bool) -> Graph:
    places = [new.index(name) if name in new else -1 for name in old]
    moved = np.concatenate([places, len(new) + np.arange(len(graph.bias))]).astype(np.int64)
    source, kept = moved[graph.source], moved[graph.source] >= 0
    if not (kept.all() or may_drop):
        raise ValueError(f"it reads other inputs, such as {old[graph.source[~kept][0]]}")
    connections = source[kept], moved[graph.target][kept], graph.weight[kept]
    return Graph(len(new), graph.outputs, graph.bias, graph.activation, *connections)


def _from_layers(stored: Stored, policy: GraphNetwork) -> Graph:
    old = stored.architecture
    if stored.folded is None or not {"sizes", "activations", "inputs"} <= old.keys():
        raise ValueError(
            "policy=neat starts only from its own kind, or from an MLP's export or run"
        )
    (inputs, *hidden, outputs), (*names, last) = old["sizes"], old["activations"]
    if last != policy.output_activation:
        raise ValueError(f"it needs policy.output_activation={last}")
    if unknown := set(names) - set(NAMES):
        raise ValueError(f"no single node can do {unknown.pop()}")
    shapes = [shape for a, b in pairwise(old["sizes"]) for shape in ((b, a), (b,))]
    parts = [part.numpy() for part in cut(stored.folded, shapes)]
    ends = inputs + outputs + np.cumsum([0, *hidden])
    layers = [np.arange(inputs), *map(np.arange, ends, ends[1:]), inputs + np.arange(outputs)]
    source, target = np.hstack([np.reshape(np.meshgrid(*two), (2, -1)) for two in pairwise(layers)])
    kinds = np.repeat([0, *map(NAMES.index, names)], [outputs, *hidden])
    bias, weight = np.concatenate([parts[-1], *parts[1:-1:2]]), np.concatenate(parts[::2], None)
    return Graph(inputs, outputs, bias, kinds, source, target, weight)
