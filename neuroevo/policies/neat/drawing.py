"""A picture of a graph: inputs on the left, outputs on the right, hidden nodes by their depth."""

import numpy as np

from envs_torch import World
from envs_torch.scene import Disc, Line, Scene, Shape, Text
from neuroevo.policies.neat.activations import NAMES
from neuroevo.policies.neat.graph import Graph

INK, POSITIVE, NEGATIVE, HIDDEN = "#202020", "#1f9d63", "#e07020", "#3d6fd0"
SIZE, MARGIN, LETTERS = np.array([160, 90]), np.array([26, 7]), 2.8
MAX_LINES = 2000


def positions(graph: Graph) -> np.ndarray:
    """`[nodes, 2]` from 0 to 1. Hidden nodes lie in the order of their sources' heights."""
    depths, forward = graph.depths(), ~graph.delayed
    heights = np.full(len(depths), 0.5)
    for depth in range(depths.max() + 1):
        column = np.flatnonzero(depths == depth)
        if 0 < depth < depths.max():
            sources = (graph.source[forward & (graph.target == node)] for node in column)
            pulls = [heights[own].mean() if len(own) else 0.5 for own in sources]
            column = column[np.argsort(pulls, kind="stable")]
        # Every other column is shifted, so that a line past it does not run through its nodes.
        shift = 0.2 * (-1) ** depth * (0 < depth < depths.max())
        heights[column] = (np.arange(len(column)) + 0.5 + shift) / len(column)
    return np.stack([depths / depths.max(), heights], 1)


def strongest(graph: Graph) -> np.ndarray:
    """The connections that there is room to draw, the weakest first."""
    return np.argsort(np.abs(graph.weight), kind="stable")[-MAX_LINES:]


def node_names(graph: Graph, world: World) -> list[str]:
    """A hidden node goes by its activation."""
    inputs = [name for group in world.inputs.values() for name in group]
    hidden = [NAMES[code] for code in graph.activation[graph.outputs :]]
    return [*map(str, (*inputs, *world.outputs)), *hidden]


def draw(graph: Graph, world: World) -> Scene:
    points = MARGIN + positions(graph) * (SIZE - 2 * MARGIN)
    reach, delayed = np.abs(graph.weight).max(initial=1e-9), graph.delayed
    shapes: list[Shape] = []
    for n in strongest(graph):
        start, end = points[graph.source[n]], points[graph.target[n]]
        path = _arc(start, end) if delayed[n] else np.stack([start, end])
        color = (POSITIVE if graph.weight[n] > 0 else NEGATIVE) + "c0"
        shapes.append(Line(path.tolist(), 0.12 + 0.7 * abs(graph.weight[n]) / reach, color=color))

    pitch = (SIZE[1] - 2 * MARGIN[1]) / max(graph.inputs, graph.outputs)
    names = node_names(graph, world)
    for node, (x, y) in enumerate(points.tolist()):
        if node >= graph.first_hidden:
            shapes.append(Disc((x, y), 1.5, color=HIDDEN))
            if len(set(names[graph.first_hidden :])) > 1:
                shapes.append(Text((x - 2, y + 1.6), names[node], LETTERS, color=HIDDEN))
            continue
        shapes.append(Disc((x, y), min(1.5, 0.45 * pitch), color=INK))
        if pitch >= 0.8 * LETTERS or node >= graph.inputs:
            corner = (1 if node < graph.inputs else x + 3), y - LETTERS / 2
            shapes.append(Text(corner, names[node][:15], LETTERS, color=INK))
    caption = f"hidden nodes: {graph.hidden}    connections: {len(graph.weight)}"
    shapes.append(Text((1, 1), caption, LETTERS, color=INK))
    return Scene(SIZE.tolist(), "#ffffff", shapes)


def _arc(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """A delayed connection leaves to the right and comes back over the top."""
    t = np.linspace(0, 1, 16)[:, None]
    out, back = start + np.array([9, -8]), end + np.array([-9, -8])
    return (1 - t) ** 3 * start + 3 * t * (1 - t) * ((1 - t) * out + t * back) + t**3 * end
