import random

import pytest

from neuroevo import UserError
from neuroevo.config.overrides import parse, parse_sweep

PATHS = ["my runs/a b", "runs/lr=0.1", "données/é", "C:\\a (1)", "a\\b"]
PIECES = [
    *"[]{}(),,,=:'\"\\ .-+~$é",
    *("0", "1", "05", "1e3", "1e999", "nan", "null", "a", "${"),
    *("range(", "choice(", "interval(", "glob(", "sort(", "shuffle(", "int(", "tag("),
]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.mark.parametrize("path", PATHS)
def test_paths_are_taken_as_typed(path):
    words = [f"{key}={path}" for key in ("out", "init", "env.map")]
    assert list(parse(words).values()) == [path] * 3
    assert parse([f"env.tracks=[{path}, b.txt]"]) == {"env.tracks": [path, "b.txt"]}


def test_a_file_of_any_name_is_one_value(tmp_path):
    dice = random.Random(0)
    for _ in range(200):
        name = "".join(dice.choices(PIECES, k=dice.randint(1, 6))) + ".py"
        (tmp_path / name).touch()
        typed = {"init": name, "env.map": f"~/{name}", "env": f"{name}:Maze"}
        assert parse_sweep([f"{key}={path}" for key, path in typed.items()]) == ([typed], [])


def test_a_file_named_like_a_value_changes_nothing(tmp_path):
    for name in ("3", "true"):
        (tmp_path / name).touch()
    assert repr(parse(["a=3", "b=true"])) == "{'a': 3, 'b': True}"


def any_value(dice, depth=0):
    """A value, and a way to type it."""
    kind = dice.randrange(6 if depth < 2 else 5)
    if kind == 5:
        items = [any_value(dice, depth + 1) for _ in range(dice.randrange(4))]
        separator = dice.choice([",", ", "])
        return [value for value, _ in items], f"[{separator.join(text for _, text in items)}]"
    if kind == 4:
        text = "".join(dice.choices("aé ,=[](}", k=dice.randint(1, 6)))
        return text, dice.choice(["'{}'", '"{}"']).format(text)
    if kind == 3:
        return dice.choice([(True, "true"), (False, "False"), (None, "null"), ("relu", "relu")])
    number = dice.randint(-(10**20), 10**20) if kind else dice.gauss(0, 1) ** 15
    return number, repr(number)


def test_any_value_reads_back_alone_and_in_a_sweep():
    dice = random.Random(1)
    for _ in range(200):
        typed = {repr(value): text for value, text in (any_value(dice) for _ in range(3))}
        for shown, text in typed.items():
            assert repr(parse([f"a.b={text}"])["a.b"]) == shown
        jobs, _ = parse_sweep(["a=" + ",".join(typed.values())])
        assert [repr(job["a"]) for job in jobs] == list(typed)


def test_any_text_is_read_or_refused_in_a_line():
    dice, refused = random.Random(2), 0
    for _ in range(1500):
        text = "".join(dice.choices(PIECES, k=dice.randint(1, 6))) + dice.choice(["", ")"])
        try:
            jobs, _ = parse_sweep([f"my.key={text}"])
        except UserError as error:
            refused += 1
            assert "my.key" in str(error) and "\n" not in str(error)
        else:
            assert len(jobs) == 1 or "," in text or "(" in text
    assert 100 < refused < 1400


def test_sweeps_cover_each_combination():
    jobs, swept = parse_sweep(["a=range(0.1,0.4,0.1)", "b=[1],[2,3]", "out=x,y", "c=é"])
    assert swept == ["a", "b"]
    expected = [(a, b, "x,y", "é") for a in (0.1, 0.2, 0.3) for b in ([1], [2, 3])]
    assert [tuple(job.values()) for job in jobs] == expected


@pytest.mark.parametrize(
    ("word", "values"),
    [
        ("seed=0,1", [0, 1]),
        ("a=0.0,1", [0, 1]),
        ("a=0,0.5", [0, 0.5]),
        ("a=10,0", [10, 0]),
        ("a=range(3,0,-1)", [3, 2, 1]),
        ("a=range(10000)", list(range(10000))),
    ],
    ids=lambda value: str(value)[:20],
)
def test_numbers_that_are_no_decimal_commas_are_swept(word, values):
    assert [value for job in parse_sweep([word])[0] for value in job.values()] == values


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("a=0,05", "decimal comma"),
        ("a=0,01,0,03", "decimal comma"),
        ("a=[1,000]", "thousands separator"),
        ("a=0,5", r"Write 0\.5 for one number, or 0\.0,5 to sweep two"),
        ("a=0,1,0,3", "a lists 0 twice"),
        ("a=1000,1e3", "twice"),
        ("a=", "a= has no value"),
        ("a=[32, 16]", "Leave out the spaces"),
        ("a..b=1", "not an override"),
        ("a=glob(*)", "Write a=a,b,c"),
        ("a=range(0,10,0)", "range of a"),
        ("a=range(3,0)", "from 1 to 10000 jobs"),
        ("a=range(10001)", "from 1 to 10000 jobs"),
        ("a=shuffle(range(1000000000000))", "from 1 to 10000 jobs"),
        ("a=range(1000) b=range(1000) c=range(1000)", "a: 1000, b: 1000, c: 1000"),
    ],
)
def test_a_sweep_that_cannot_be_meant_is_refused(words, message):
    with pytest.raises(UserError, match=message):
        parse_sweep(words.split())
