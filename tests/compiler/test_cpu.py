"""What only the CPU target does: slots, areas, shared products, transposed tiles and lookups."""

import random

import pytest
import torch
from torch.utils._pytree import tree_map

from envs_torch import branch, loop, put, take
from neuroevo.compiler.cpu.layout import in_panels
from neuroevo.compiler.cpu.phases import flattened
from tests.compiler.targets import assert_fuses, compile_kernel
from tests.compiler.test_control import random_program


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def repeat(times, body, carry):
    return loop(lambda c: c[0] < times, lambda c: (c[0] + 1, body(*c)), (times * 0, carry), 9)[1]


def instance(arguments, row, column):
    """One instance's arguments, as a grid of its own."""
    return tree_map(lambda x: x[None, None, row % x.shape[0], column % x.shape[1]], arguments)


def assert_each_instance(results, expected_of, **tolerance):
    rows, columns = results[0].shape[:2]
    for row in range(rows):
        for column in range(columns):
            actual = tree_map(lambda x, at=(row, column): x[at], results)
            torch.testing.assert_close(actual, expected_of(row, column), **tolerance)


def assert_grid_fuses(function, arguments, **tolerance):
    def own(row, column):
        return tree_map(lambda x: x[0, 0], instance(arguments, row, column))

    kernel = compile_kernel(function, own(0, 0), "llvm")
    assert_each_instance(kernel(*arguments), lambda *at: function(*own(*at)), **tolerance)
    return kernel


def recurrent(inputs, units):
    def play(genome, start, steps):
        def body(step, carry):
            signal, total = carry
            hidden = (signal @ genome[: inputs * units].view(units, inputs).T).relu()
            turn = (total * genome[-1] + step).sin()
            signal = hidden.repeat(inputs // units + 1)[:inputs].tanh() * turn
            return signal, branch(turn > 0, lambda: total + hidden.amax(), lambda: total / 2)

        return repeat(steps, body, (start, start[0]))

    return play


@pytest.mark.parametrize(
    ("inputs", "units", "areas"), [(18, 14, 16), (60, 40, 3), (100, 120, 2), (260, 250, 1)]
)
def test_an_instance_gives_the_same_bits_whatever_runs_beside_it(
    inputs, units, areas, threads, monkeypatch
):
    torch.manual_seed(0)
    genomes = torch.randn(6, 1, inputs * units + 1) / inputs
    arguments = genomes, torch.randn(1, 11, inputs).relu(), torch.randint(5, (6, 11))
    threads(1)
    kernel = assert_grid_fuses(recurrent(inputs, units), arguments, rtol=1e-4, atol=1e-5)
    assert (kernel.target.plan.slots, kernel.target.plan.areas) == (16, areas)

    assert any(map(kernel.target.plan.shared_product, flattened(kernel.target.plan.phases))) == (
        areas < 16
    )

    together = kernel(*arguments)

    def alone(*at):
        return tree_map(lambda x: x[0, 0], kernel(*instance(arguments, *at)))

    assert_each_instance(together, alone, rtol=0, atol=0)
    threads(3)
    torch.testing.assert_close(kernel(*arguments), together, rtol=0, atol=0)
    monkeypatch.setattr("neuroevo.compiler.cpu.threads._openmp", False)
    torch.testing.assert_close(kernel(*arguments), together, rtol=0, atol=0)


def test_weights_in_panels_can_be_read_in_any_way():
    def play(weights, signal, steps):
        weights = weights * 2

        def body(step, carry):
            shifted = weights[1:, 3:].sum(0) + take(weights, step, step * 61)
            return carry[0] + signal @ weights, carry[1] + shifted * step, weights.amax(1) * step

        return repeat(steps, body, (weights[0], weights[1, 3:], weights[:, 70]))

    torch.manual_seed(0)
    weights, signals = torch.randint(9, (1, 1, 50, 200)).float(), torch.randint(2, (1, 7, 50))
    kernel = assert_grid_fuses(play, (weights, signals.float(), torch.tensor([[3]])))
    assert any(map(in_panels, kernel.trace.program.locals))


def test_each_slot_keeps_its_own_mask_in_a_sum_over_shared_rows():
    def play(rows, wanted, steps):
        def body(step, total):
            return total + torch.where((wanted > step)[:, None], rows, 0).sum(0)

        return (repeat(steps, body, rows[0]),)

    torch.manual_seed(0)
    rows, wanted = torch.randint(9, (1, 1, 100, 100)).float(), torch.randint(3, (1, 7, 100))
    assert_grid_fuses(play, (rows, wanted, torch.tensor([[2]])))


@pytest.mark.parametrize("seed", range(5))
def test_random_programs_match_eager_in_every_slot(seed):
    rng = random.Random(seed)
    before, inside = random_program(rng, depth=0), random_program(rng, depth=1)

    def play(genome, start, steps):
        fixed = before((genome, genome.flip(0) * 2, genome.abs()), genome[0].long())

        def body(step, carry):
            rows, a, b = carry
            a, b = (b * 3 + a - step.int()) % 17, (take(rows[0], a) ^ b) // 3 + (a > b)
            x, y, z = inside((put(rows[0], a, b), rows[1] + fixed[0], rows[2]), b.long() % 3)
            return (x, y, z - fixed[1]), (a * b + a) % 7 - take(fixed[2], b), y.amax() % 5 - b * a

        return repeat(steps, body, ((start, fixed[1], fixed[2] + start), start[0], genome[1]))[0]

    torch.manual_seed(seed)
    genomes, starts = (torch.randint(-5, 6, (*shape, 19)).int() for shape in [(5, 1), (1, 8)])
    kernel = assert_grid_fuses(play, (genomes, starts, torch.randint(4, (5, 8))))
    assert any(phase.across_slots for phase in flattened(kernel.target.plan.phases))


@pytest.mark.parametrize("columns", range(15, 21))
def test_a_wide_sum_may_be_masked_along_two_axes(columns):
    def pooled(mask, image):
        return torch.where(mask[:, :, None] > 0, image, 0).sum((0, 1))

    torch.manual_seed(0)
    instance = [torch.randint(-3, 4, (20, columns, *rest)).float() for rest in [(), (32,)]]
    assert_fuses(pooled, [instance], "llvm")


def test_tiles_of_any_size_are_transposed():
    sizes = [(5, 7), (8, 16), (16, 6), (33, 20), (17, 49)]

    def transposed(*matrices):
        return [(m.T.clone(), m.T.sum(0, keepdim=True) > m.T) for m in matrices]

    torch.manual_seed(0)
    matrices = [
        torch.randint(99, size).to(t) for size in sizes for t in (torch.float32, torch.int8)
    ]
    assert_fuses(transposed, [[*matrices, matrices[-2].long(), matrices[-2] > 50]], "llvm")


@pytest.mark.parametrize("dtype", [torch.float32, torch.bool, torch.int8])
def test_every_entry_of_a_table_is_found(dtype):
    def found(tables, places):
        stored = [torch.cat([table[1:], table[:1]]) for table in tables]
        return [take(table, places % len(table)) for table in tables + stored]

    torch.manual_seed(0)
    tables = [torch.randint(-128, 128, (size,)) for size in (5, 33, 170, 513)]
    tables = [table > 0 if dtype == torch.bool else table.to(dtype) for table in tables]
    assert_fuses(found, [(tables, torch.randperm(520))], "llvm")


@pytest.mark.parametrize(("rays", "reach"), [(8, 9), (5, 12), (7, 5)])
def test_few_results_of_a_heavy_reduction_take_two_rounds_at_once(rays, reach):
    def cast(table, steps, far):
        places = (steps * far[:, None] + far[:, None] // 2 + steps * steps) % 37
        seen = (take(table, places) * places - steps) // 2 + (places > 9)
        return seen.sum(0, dtype=torch.int32), *(seen % 3).min(0), *(seen % 4).float().max(0)

    torch.manual_seed(0)
    instances = [
        [torch.randint(-9, 9, (size,)).int() for size in (37, rays, reach)] for _ in range(4)
    ]
    assert_fuses(cast, instances, "llvm")
