import random
import unicodedata

import pytest

from envs_torch.city import City, CityMap, MapError, generate_map, parse_map, read_map
from envs_torch.city.maps import Building, Cop, Node
from envs_torch.settings import SettingError

CLEAN = """\
node Café 0 0
node "Place de l'Église" 100 0
node Straße 100 -80.5
start Café
goal Straße
road Café "Place de l'Église"
road "Place de l'Église" Straße
cop 50 20 60 2.5
cop 120 -40 30
building 20 5 30 10
"""
EXPECTED = CityMap(
    nodes=(Node("Café", 0, 0), Node("Place de l'Église", 100, 0), Node("Straße", 100, -80.5)),
    roads=((0, 1), (1, 2)),
    start=0,
    goal=2,
    cops=(Cop(50, 20, 60, 2.5), Cop(120, -40, 30, 1)),
    buildings=(Building(20, 5, 30, 10),),
)


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "town.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_map(path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", "\xa0").replace("-", "−"),
        CLEAN.replace(' "', " “").replace('"', "”"),
        CLEAN.replace("\n", ' # a "note\n\n  # node X 1 1\n\t'),
        CLEAN.replace("road Café", "ROAD CAFÉ").replace("goal Straße", "Goal STRASSE"),
        CLEAN.replace("start Café", unicodedata.normalize("NFD", "start Café")),
        CLEAN[CLEAN.index("start") :] + CLEAN[: CLEAN.index("start")],
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, text):
    assert read(text) == EXPECTED


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("road Café Nowhere", "unknown node 'Nowhere'"),
        ("road Café café", "to itself"),
        ('road Straße "place de l\'église"', "duplicate road .* line 7 has the same ends"),
        ("node CAFÉ 5 5", "duplicate node .* line 1 has the same name"),
        ("node Twin 100 0.0", "duplicate node .* line 2 has the same place"),
        ("cop 50 20 10", "duplicate cop .* line 8"),
        ("building 20 5 30 10", "duplicate building .* line 10"),
        ("goal Café", "duplicate goal .* line 5"),
        ("street Café Straße", "starts with one of .* not 'street'"),
        ("node Old Mill 5 5", "`node NAME X Y`.* double quotes"),
        ('node "Old 5 5', "quotation mark"),
        ("cop 5 5", r"`cop X Y RANGE \[DAMAGE\]`"),
        ("cop 5 5 1,5", "RANGE must be a number .* not '1,5'"),
        ("cop 5 5 9 -1", "DAMAGE must be above 0"),
        ("node Far nan 0", "X must be within"),
        ("node Far 1000000 0", "further from the start"),
        ("cop 30 10 50", "inside the building of line 10"),
    ],
)
def test_a_faulty_line_is_named_with_its_cause(read, line, cause):
    with pytest.raises(MapError, match=f"town.txt: line 11: .*{cause}"):
        read(CLEAN + line)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("road Café", "#"), "line 5: the goal Straße is unreachable"),
        (CLEAN.replace("goal Straße", "goal café"), "line 5: the goal Café is also the start"),
        (CLEAN.replace("goal", "#"), "there is no goal"),
        ("", "there is no start"),
        (("\n\n" + CLEAN).encode("cp1252"), "line 3: this is not UTF-8"),
        (CLEAN.encode("utf-16"), "line 1: this is not UTF-8"),
    ],
)
def test_a_map_that_cannot_be_played_is_refused(read, content, message):
    with pytest.raises(MapError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("line", "count", "message"),
    [
        ("cop {0} 0 1", 9999, "line 10009: a map has at most 10000 cops"),
        ("node n{0} 1 {0}\nroad Café n{0}", 100, "line 1: at most 100 roads meet at a node"),
        ("#" * 1000, 5000, "a map has at most 5 MB"),
    ],
    ids=["cops", "exits", "bytes"],
)
def test_a_map_past_the_limits_is_refused(read, line, count, message):
    with pytest.raises(MapError, match=message):
        read(CLEAN + "\n".join(map(line.format, range(count))))


def scruffy(line, dice):
    kind, *words = line.split()
    if kind != "node":  # a node's own line gives its name's spelling
        words = [dice.choice([str.upper, str.lower])(word) for word in words]
    words = [dice.choice([kind, kind.upper(), kind.title()]), *words]
    text = "".join(dice.choice([" ", "\t", "  \t "]) + word for word in words)
    text = unicodedata.normalize(dice.choice(["NFC", "NFD"]), text)
    return text + dice.choice(["", " ", "#é", " # road 1 2"]) + dice.choice(["\n", "\r\n", "\n\n"])


@pytest.mark.parametrize("seed", range(25))
def test_any_map_reads_back_from_a_scruffy_file(read, seed):
    dice = random.Random(seed)
    city = generate_map(dice.randint(4, 60), seed)
    nodes = tuple(
        Node(dice.choice(["Zoë", "ÉCOLE", "東京", "a-b."]) + name, x + dice.random(), y * 1e-3)
        for name, x, y in city.nodes
    )
    city = CityMap(nodes, city.roads, city.goal, city.start, city.cops, city.buildings)
    assert read("".join(scruffy(line, dice) for line in city.lines())) == city


def test_a_damaged_file_is_refused_or_gives_a_world_that_starts():
    dice, refused = random.Random(0), 0
    words = ["", "0", "-1", "1e400", "1e-320", "inf", '"', "#", "\n", "Café", "cop", "\0", "9e11"]
    for _ in range(300):
        pieces = CLEAN.replace("\n", " \n ").split(" ")
        for _ in range(dice.randint(1, 2)):
            pieces[dice.randrange(len(pieces))] = dice.choice(words)
        try:
            world = City(map=tuple(" ".join(pieces).split("\n")))
        except SettingError:
            refused += 1
        else:
            assert parse_map(world.map) == world.city
            assert world.layout.streets.lengths.isfinite().all() and world.max_steps > 0
    assert 100 < refused < 300


@pytest.mark.parametrize("nodes", [4, 5, 7, 18, 91, 400])
def test_a_generated_map_is_valid_and_depends_on_its_seed_alone(nodes):
    city = generate_map(nodes, 1)
    assert len(city.nodes) == nodes
    assert parse_map(city.lines()) == city == generate_map(nodes, 1) != generate_map(nodes, 2)


def test_generated_maps_stay_as_they_are():
    """Runs store only the size and the seed."""
    city = generate_map(400, 0)
    assert (len(city.roads), len(city.cops), city.cops[-1]) == (674, 153, (1580, 1877, 103, 0.285))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"map": "no-such-map.txt"}, "map no-such-map.txt cannot be read"),
        ({"map": ("start A",)}, "map line 1: unknown node"),
        ({"map": "town.txt", "nodes": 9}, "nodes generates a map"),
        ({"map_seed": 3}, "Set nodes too"),
        ({"nodes": 3}, "nodes must be from 4"),
        ({"heuristic": "taxi"}, "heuristic must be one of"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(SettingError, match=message):
        City(**settings)
