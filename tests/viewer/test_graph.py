"""The Thinking panel of a NEAT network."""

import numpy as np

from neuroevo.policies.neat import Graph, GraphNetwork
from neuroevo.subjects import Subject
from tests.viewer.helpers import Walk
from tests.viewer.test_page import (  # noqa: F401
    browser,
    expect,
    expect_step,
    page,
    press,
    pytestmark,
    watch,
)


def counter():
    """Its hidden node adds 0.5 to itself at every step."""
    policy = GraphNetwork(Walk(), True, "identity", "tanh")
    edges = np.array([[1, 3, 3], [2, 2, 3]])
    graph = Graph(2, 1, np.float32([0, 0.5]), np.array([0, 7]), *edges, np.float32([1, -0.01, 1]))
    names = {"env": "tests.viewer.helpers:Walk", "policy": "neat"}
    return Subject("counter", names, policy, policy.genome(graph))


def test_it_draws_the_graph_with_its_live_values(page, watch):  # noqa: F811
    watch(counter())
    expect(page.locator(".result b")).to_be_visible()
    press(page, "End")
    expect_step(page, 40)
    press(page, *",,,")
    expect_step(page, 37)
    expect(page.locator(".graph .title")).to_have_text("hidden nodes: 1, connections: 3")
    canvas = page.locator(".graph canvas")
    canvas.scroll_into_view_if_needed()
    box = canvas.bounding_box()
    canvas.hover(position={"x": box["width"] / 2, "y": 8 + 0.3 * (box["height"] - 12)})
    expect(canvas).to_have_attribute("title", "identity: 19")
