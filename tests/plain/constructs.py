"""Functions of six floats `x` and three ints `n`. `# here` marks a line to be blamed."""

import copy
import enum
import math
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import torch

from envs_torch import branch, each, loop, put, take
from envs_torch.geometry import length

TABLE = torch.arange(12.0).view(3, 4)
ARRAY = np.arange(8.0).reshape(2, 4)
LOG = []


class Mode(enum.IntEnum):
    RUN = 0
    STUN = 1


class Tank:
    def __init__(self, fuel):
        self.fuel = fuel
        if fuel < 0:
            self.fuel = 0


class Way(enum.Enum):
    UP = 1
    DOWN = -1


@dataclass
class Body:
    at: float
    speed: float = 0.0

    @property
    def falling(self):
        return self.speed < 0 and self.at > 0

    def push(self, by):
        if by > 0:
            self.speed += by
            return
        self.__brake()

    def stop(self):
        try:
            self.speed = 0
        finally:
            self.at = 1

    def __brake(self):
        self.speed -= 1


class Heavy(Body):
    def push(self, by):
        if by != 0:
            super().push(by / 2)


def clear_first(tensor):
    tensor[0] = 0


def factorial(k):
    return 1 if k < 2 else k * factorial(k - 1)


class Exact:
    def guarded_index(x, n):
        i = n[0]
        return (
            x[i] if 0 <= i < 6 else -1,
            i < 3 and TABLE[i, 1] > 3,
            i > 5 or x.gather(0, i[None] % 6)[0],
        )

    def guarded_ops(x, n):
        gathered = x.gather(0, n[:1])[0] if 0 <= n[0] < 6 else 0
        return gathered, n[1] and 10 // n[1], n[2] != 0 and n[0] % n[2] == 0

    def python_numbers(x, n):
        i, f = int(n[0]), x[0].item()
        return (
            i // -3,
            i % -3,
            i / 4,
            f // 0.75,
            f % -0.75,
            i**3,
            2 ** abs(i),
            i << 40,
            ~i,
            -(f > 0),
        )

    def more_than_32_bits(x, n):
        seed = (n[0].int().item() * 1103515245 + 12345) % 2**31
        return seed % 1000, (x[0].item() + 1e-9 - x[0].item()) * 1e9, int(x[1].item() / 0.025)

    def rounding(x, n):
        f = x[0].item()
        return round(f * 4), round(n[0].item() * 0.1 + 0.05, 1), int(x[1]), math.floor(x[2])

    def numbers_keep_a_tensors_dtype(x, n):
        small = n.to(torch.uint8) + int(n[0] > -9) * 254
        return small, (x * x[0].item()).dtype == torch.float32, x.clamp(-1, abs(x[1].item()))

    def functions_of_math(x, n):
        a, b = x[:2].tolist()
        return math.sin(x[0]), math.atan2(a, b), math.hypot(a, b), a > 0 and math.log(a), 2.0**a

    def bools_add_up(x, n):
        return bool(x[0] > 0) + bool(x[1] > 0), sum([not x[2] > 0, True]), (x[0].item() > 0) is True

    def min_and_max(x, n):
        nearest = min(range(6), key=lambda k: abs(x[k] - 1))
        return nearest, max(x), min((v for v in x if v > 1), default=9), max(x[0], 0.1)

    def any_short_circuits(x, n):
        return any(k >= 6 or x[k] > 0 for k in n), all(TABLE[k, 0] < 5 for k in n if 0 <= k < 3)

    def words_and_enums(x, n):
        way = Way.UP if x[0] > 0 else Way.DOWN
        word = ["a", "b", "c"][n[0] % 3]
        return way.value, way is Way.UP, {"a": 1, "b": 5, "c": 7}[word], word in ("a", "c")

    def matches(x, n):
        match int(n[0]):
            case 0 | 1:
                return 10
            case 2 if x[0] > 0:
                return 20
            case _:
                return 30

    def none_until_found(x, n):
        found = None
        for k, value in enumerate(x):
            if value > 1:
                found = k
                break
        return -1 if found is None else found + 1

    def a_number_or_a_vector(x, n):
        force, total = 0, 0
        if x[0] > 0:
            force = x[:3] * 2
        force += 1
        for k in range(n[0] % 3 + 1):
            total += x[:2] * k
        return (force + x[1]).sum(), x[3:] - force, total, total.sum()

    def set_on_each_path_that_reads(x, n):
        if n[0] > 2:
            value = x[0]
        if (big := n[0] > 3) and value > 0:
            return value, big
        return 0.0, big

    def tables(x, n):
        i, j = n[0] % 2, int(n[1]) % 4
        return (
            TABLE[i, j],
            TABLE[:, j],
            ARRAY[int(i)][j],
            x[[int(i), j]],
            (x[0], x[1] * 2)[i],
            x[n[2] % 6 - 6],
        )

    def writes_follow_aliases(x, n):
        y = x.clone()
        other, held, part, entry = y, [y], y[1:4], y[n[0] % 6]
        if x[0] > 0:
            clear_first(other)
            part[1] = 7
        entry += 1
        held[0] *= 2
        return y, other, part, entry

    def unpacked_entries_are_views(x, n):
        y = x[:2] * 2
        a, b = y
        a += 1
        y[1] = 5
        return y, a, b

    def a_test_changed_by_its_block(x, n):
        flag, total = x[0] > 0, 0
        if flag:
            flag &= x[1] > 0
            total += 1
        return flag, total

    def clones_on_one_path(x, n):
        early, late, looped = x.clone(), x, x
        early[0] = 9
        if n[0] > 2:
            early, late = x, x.clone()
            late[n[1] % 6] = 9
        elif n[1] > 2:
            looped = x.clone()
            for k in range(n[2] % 4):
                looped[k] += 1
        return early, late, looped

    def swap(x, n):
        y, z = x.clone(), x.tolist()
        y[0], y[n[0] % 6] = y[n[0] % 6], y[0]
        z[0], z[n[0] % 6] = z[n[0] % 6], z[0]
        return y, z

    def masks(x, n):
        y, grid = x.clone(), x.view(3, 2).clone()
        y[y > 0] = -y[y > 0] * 2
        grid[n > 2, 1] += 1
        grid[:, x[:2] > 0] = 3
        far = grid[n < 4].norm(dim=1).max() if (n < 4).any() else 0.0
        return y, grid, far, x[x > 0].mean(), grid[n > 2].sum(0)

    def windows(x, n):
        i, y = n[0] % 4 + 1, x.clone()
        y[i - 1 : i + 1] = x[:2]
        return y, x[i - 1 : i + 2], x[n[1] : n[1] + 3].sum(), x[: n[2]].prod(), x.roll(int(n[0]))

    def other_writes(x, n):
        y, z = torch.zeros(6), torch.full((2,), x[0].item())
        y[[0, 2]] = x[:2]
        y[3::2] = z
        y.index_add_(0, n % 6, x[:3]).masked_fill_(x > 1, x[0].item())
        torch.nn.functional.relu(y, inplace=True)
        return y, torch.tensor([[x[0], 1], [n[0], 2.5]])

    def objects(x, n):
        body = Heavy(x[0].item())
        for k in range(n[0] % 3):
            body.push(x[k].item())
        return body.speed, body.falling

    def containers_made_on_one_path(x, n):
        if x[0] > 0:
            queue = deque([1])
            queue.append(x[1].item())
            pair = [value * 2 for value in queue]
        else:
            pair = [0] * 2
        pair[0] += 1
        return pair

    def loops(x, n):
        total, steps, k = torch.zeros(2), 0, abs(int(n[0])) + 1
        while k != 1:
            k = k // 2 if k % 2 == 0 else 3 * k + 1
            total += x[:2]
            steps += 0.5
            if steps > 7:
                return total, -1
        return total, steps

    def counts_down(x, n):
        total = 0
        for k in range(n[0], n[1], -2):
            total = total * 2 + k
        return total, factorial(4)

    def explicit_control(x, n):
        y = x.clone()
        y[0] = 3
        picked = branch(n[0] < 6, lambda: y[n[0]], lambda: y[0])
        last = loop(lambda k: k < 6, lambda k: k + 1 + (y[k] > 0), n[1], 9)
        rows = torch.vmap(lambda v: v + math.floor(x[0]))(y) + each(partial(torch.mul, other=2), y)
        return picked, last, rows, take(put(y, int(n[0]), x[1].item()), int(n[2])), length(y[:2])

    def errors_that_are_not_reached(x, n):
        assert n[0] < 100, "too many"
        if n[0] > 50:
            raise ValueError(f"{n[0].item()} is too many")
        try:
            return {}["missing"]
        except KeyError:
            return x[0]

    def empty_axes(x, n):
        none = x[:0]
        pairs = (none[:, None] - x).sum(0) + none @ none
        return pairs, none.prod(), none.mean(), (none > 0).any(), (none > 0).all()

    def enums_by_value(x, n):
        mode = Mode.STUN if n[0] > 2 else Mode.RUN
        for _ in range(n[2]):
            mode = Mode.RUN if mode is Mode.STUN else Mode.STUN
        way = Way(1 if x[0] > 0 else -1)
        return mode is Mode.STUN, mode.value, Mode(int(n[1]) % 2) is Mode.RUN, way is Way.UP

    def numpy_bools(x, n):
        walls, i, j = ARRAY[0] > 1, int(n[0]) % 4, int(n[1]) % 4
        return bool(~walls[i]), int(walls[i] + walls[j]), bool(~(ARRAY[0, i] > 1))

    def numpy_of_numbers(x, n):
        speed = np.clip(x[0].item(), -1, 1) - np.cos(3 * x[1].item())
        return speed, np.sign(x[2].item()), np.maximum(int(n[0]), 2) // 2

    def narrow_numpy_tables(x, n):
        levels, i = np.array([200, 100, 3], np.uint8), int(n[0]) % 3
        with np.errstate(over="ignore"):
            wrapped = int(levels[i] + levels[0])
        return wrapped, bool(np.array([0.1, 0.2, 0.3], np.float32)[i] > 0.2)

    def positions_as_indices(x, n):
        y, ahead = x.clone(), [i for i in range(6) if x[i] > 0]
        y[torch.where(x > 0)] = 0
        return y, (x == x.max()).nonzero().flatten()[0], (ahead[0], ahead[-1]) if ahead else (0, 0)

    def constructor(x, n):
        return Tank(x[0].item()).fuel

    def dict_methods(x, n):
        counts = {0: 0, 1: 0}
        counts[int(n[0]) % 2] += 1
        if x[0] > 0:
            counts.update({0: 7})
        return counts, {"G": 10}.get("G.#"[n[0] % 3], -1), counts.get(int(n[1]), 5)

    def list_methods(x, n):
        items = n.tolist()
        if x[0] > 0:
            items.reverse()
        return items, items.index(max(items)), items.count(3), tuple(items) < (3, 3)

    def sorts(x, n):
        items = x[:3].tolist()
        items.sort()
        order = sorted(range(3), key=lambda i: n[i], reverse=True)
        return items, order, max((int(n[i]), -i) for i in range(3))

    def filtered_lists(x, n):
        ahead, total = [one for one in x if one > 1], 0
        for one in ahead:
            total = 2 * total + one
        found = next((i for i in range(6) if x[i] > 1), -1)
        return total, len(ahead), min(ahead) if ahead else 0, found

    def entries_of_selections(x, n):
        some, total = x[x > 0], 0
        for one in some:
            total = 2 * total + one
        if len(some) < 2:
            return total, 0, 0, 0, 0
        return total, some[-1], some.argmin(), some.std(), torch.where(x > 0)[0][1]

    def cells_and_turns(x, n):
        board = torch.rot90(x[:4].view(2, 2), int(n[0]))
        empty = (board < 0).nonzero()
        return board, empty[n[1] % len(empty)] if len(empty) else n[:2]

    def deep_copy(x, n):
        old = {"x": x.clone(), "items": [1, int(n[0])]}
        new = copy.deepcopy(old)
        if n[0] > 1:
            new["x"][0], new["items"][0] = 3, 4
        return old, new

    def backwards(x, n):
        total = 0
        for i in reversed(range(int(n[1]), int(n[0]), 2)):
            total = 3 * total + i
        return total, reduce(lambda a, b: a if a > b else b, x)


class Refused:
    """Each with a part of its message."""

    def identity(x, n):
        """which object this is"""
        tanks = [Tank(x[0].item()), Tank(x[1].item())]
        return max(tanks, key=lambda tank: tank.fuel) is tanks[0]  # here

    def two_kinds_of_bool(x, n):
        """Python's bool on one path"""
        hit = True if n[0] > 2 else x[0] > 0
        return hit + hit  # here

    def write_through_a_slice(x, n):
        """read by another name"""
        y = x.clone()
        head = y[: n[0]]
        head += 1  # here
        return y + 1

    def slice_then_write(x, n):
        """read by another name"""
        y = x.clone()
        head = y[: n[0]]
        y[0] = 9  # here
        return head.sum()

    def state(x, n):
        """an in-place write changes x"""
        first = x[0] if n[0] > 100 else x[0] * 2
        first += 1  # here
        return first

    def constant(x, n):
        """a tensor that all steps share"""
        TABLE[0, n[0] % 4] += 0  # here
        return x

    def reshaped(x, n):
        """read by another name"""
        y = x.clone()
        y.view(2, 3)[0] = 1  # here
        return y + 1

    def either_of_two(x, n):
        """read by another name"""
        a, b = x * 2, x * 3
        either = a if n[0] > 0 else b
        either += 1  # here
        return a + 1

    def either_of_two_lists(x, n):
        """read by another name"""
        a, b = [1], [2]
        either = a if n[0] > 0 else b
        either[0] = 5  # here
        return a[0]

    def alias_from_the_round_before(x, n):
        """read by another name"""
        a, b = x * 2, x * 3
        for _ in range(n[0]):
            a += 1  # here
            a = b = a + b
        return a

    def append(x, n):
        """all its items first"""
        found = []
        if x[0] > 0:
            found.append(1)  # here
        return len(found)

    def outside(x, n):
        """outlasts the step"""
        if x[0] > 100:
            LOG.append(1)  # here
        return x

    def not_rewritten(x, n):
        """changes a list, a dict or an object"""
        body = Body(0)
        if x[0] > 0:
            body.stop()  # here
        return body.at

    def array(x, n):
        """changes a NumPy array"""
        counts = np.zeros(2)
        if x[0] > 0:
            counts += 1  # here
        return counts[0]

    def suppressed(x, n):
        """Python needs the value"""
        with suppress(Exception):
            return len(set(n.tolist()))  # here
        return 0

    def iterator(x, n):
        """how far this iterator gets"""
        numbers = iter([1, 2])
        if x[0] > 0:
            next(numbers)  # here
        return next(numbers)

    def two_shapes(x, n):
        r"""a tensor \[2\] or a tensor \[3\]"""
        part = x[:2] if n[0] > 0 else x[:3]
        return torch.cat([part, x])  # here

    def growing(x, n):
        """a tuple of 0 or a tuple of 1"""
        items = ()
        while len(items) < n[0]:
            items = (*items, 1)
        return len(items)

    def caught(x, n):
        """`try` cannot catch"""
        try:
            return 1 / x[0].item()  # here
        except Exception:
            return 0

    def distinct(x, n):
        """Python needs the value"""
        return len(set(n.tolist()))  # here

    def size(x, n):
        """Python needs the value"""
        return torch.ones(int(n[0]) % 3 + 1).sum()  # here

    def selection(x, n):
        """depends on values"""
        return x[x > 0].sort().values.sum()  # here


class Raising:
    """Plain Python raises for some inputs."""

    def tensor_index(x, n):
        return x[n[0] + 1] if x[0] > -9 else 0  # here

    def list_index(x, n):
        return [1, 2, 3][n[0]]  # here

    def division(x, n):
        return 1 / (int(n[0]) % 2)  # here

    def root(x, n):
        return math.sqrt(x[0])  # here

    def no_next(x, n):
        return next(one for one in x if one > 1.5)  # here

    def beyond_a_selection(x, n):
        return x[x > 0][3]  # here

    def key(x, n):
        return {0: 1, 1: 2}[int(n[0])]  # here

    def unset(x, n):
        if x[0] > 0:
            value = 1
        return value + 1  # here

    def none(x, n):
        value = x[0] if x[0] > 0 else None
        return value + 1  # here

    def empty(x, n):
        return x[x > 1.9].max()  # here

    def asserted(x, n):
        assert x[0] > 0  # here
        return x

    def raised(x, n):
        if x[0] > 0:
            raise ValueError("too far")  # here
        return x
