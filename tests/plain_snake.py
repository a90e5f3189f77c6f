"""Snake in plain Python, written from the rules and sharing no code with envs_torch."""

MOVES = [(1, 0), (0, -1), (-1, 0), (0, 1)]
RAYS = [(1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1)]


def play(network, place_food, size=10):
    """The meals and steps of one game. `place_food` picks one of a list of free cells."""
    board = [(x, y) for y in range(size) for x in range(size)]
    on_board = set(board)
    body, heading, energy, steps = [(size // 2, size // 2)], 0, 100, 0
    food = place_food([cell for cell in board if cell not in body])
    while energy > 0:
        (x, y), steps, energy = body[0], steps + 1, energy - 1
        dx, dy = food[0] - x, food[1] - y
        senses = [dx / size, dy / size, dx > 0, dy < 0, dx < 0, dy > 0]
        for ray_x, ray_y in RAYS:
            reach = 1
            while (cell := (x + reach * ray_x, y + reach * ray_y)) in on_board and cell not in body:
                reach += 1
            senses.append(reach / size)
        wishes = network(senses + [heading == move for move in range(4)])
        heading = max((m for m in range(4) if m != (heading + 2) % 4), key=wishes.__getitem__)
        head = (x + MOVES[heading][0], y + MOVES[heading][1])
        if head not in on_board or head in body[:-1]:
            break
        body.insert(0, head)
        if head != food:
            body.pop()
        elif len(body) == len(board):
            break
        else:
            energy = min(999, energy + 100)
            food = place_food([cell for cell in board if cell not in body])
    return len(body) - 1, steps
