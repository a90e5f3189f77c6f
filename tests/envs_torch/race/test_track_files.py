import codecs
import random

import pytest

import neuroevo
from envs_torch.race import Race
from envs_torch.race.track import EAST, RIGHT, WALL
from envs_torch.race.track_files import TrackError, parse, to_text
from envs_torch.settings import SettingError
from tests.envs_torch.race.helpers import KEY, TRACK

SAVED_AS = {
    "crlf": TRACK.replace("\n", "\r\n").encode(),
    "cr": TRACK.replace("\n", "\r").encode(),
    "bom": codecs.BOM_UTF8 + TRACK.encode(),
    "trailing spaces": TRACK.replace("\n", " \t \n").encode(),
    "indented": TRACK.replace("\n", "\n\t").encode(),
    "tabs between cells": "\t".join(TRACK).encode(),
    "no-break spaces": TRACK.replace("\n", "\u00a0\n").encode(),
    "blank lines": ("\n" + TRACK.replace("\n", "\n\n")).encode(),
    "no last newline": TRACK.rstrip().encode(),
    "lower case": TRACK.lower().encode(),
    "comments": ("// São Paulo\n" + TRACK.replace("F\n", "F // the end\n")).encode(),
    "comment in another encoding": ("// São Paulo\n" + TRACK).encode("cp1252"),
}
FAULTS = {
    "S..\n.x.\n..F": "line 2, cell 2: 'X' is none of # wall",
    "\n// two rows\nS..\n##\n": "line 4 has 2 cells, but line 3 has 3",
    "...F\n": "it has no start",
    "S...\n": "it has no finish",
    "S.\n#S\n#F": "line 2, cell 2: a second start",
    "S..#\n#..F": "line 1, cell 2: the road makes a loop here, or is two cells wide",
    "S.#.F\n": "line 1, cell 1: no road leads from the start to the finish",
    "S.F\n###\n#.#": "line 3, cell 2: this road is cut off",
    "S...\n#F##": "line 1, cell 2: the route turns off a road that goes on",
    "// nothing\n": "it has no grid",
    "S" + "." * 300 + "F": "its grid is 1 by 302, and the limit is 250",
}


def test_a_grid_gives_its_start_route_and_junctions():
    track = parse(TRACK)
    assert (track.start, track.heading, track.drs) == ((2, 0), EAST, [(2, 1), (5, 6)])
    assert track.junctions == [(2, 4, RIGHT)]
    assert list(track.to_finish[4::8]) == [8, 7, 6, 5, 4, 3]
    assert track.to_finish[0] == WALL


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, content):
    (tmp_path / "track.txt").write_bytes(content)
    assert Race(tracks=(str(tmp_path / "track.txt"),)).tracks == (TRACK,)


@pytest.mark.parametrize(("text", "message"), FAULTS.items(), ids=FAULTS.values())
def test_a_bad_file_gets_its_line_and_cause(tmp_path, text, message):
    (tmp_path / "bad.txt").write_text(text)
    with pytest.raises(SettingError, match=rf"tracks cannot use .*bad\.txt: {message}"):
        Race(tracks=(str(tmp_path / "bad.txt"),))


def winding_grid(dice):
    """A road that runs east and south by turns, mirrored or transposed, and its number of moves."""
    cells = [(0, 0)]
    for leg in range(dice.randint(1, 8)):
        for _ in range(dice.randint(2, 5)):
            cells.append((cells[-1][0] + leg % 2, cells[-1][1] + 1 - leg % 2))
    marks = {cell: dice.choice("...D") for cell in cells} | {cells[0]: "S", cells[-1]: "F"}
    height, width = (side + dice.randint(1, 3) for side in cells[-1])
    rows = [[marks.get((r, c), "#") for c in range(width)] for r in range(height)]
    if dice.random() < 0.5:
        rows = list(zip(*rows, strict=True))
    down, across = dice.choices([1, -1], k=2)
    return "".join("".join(row[::across]) + "\n" for row in rows[::down]), len(cells) - 1


def test_any_track_reads_back_from_a_scruffy_file(tmp_path):
    dice, file = random.Random(0), tmp_path / "Nürburg, lap=1.txt"
    for _ in range(100):
        grid, moves = winding_grid(dice)
        text = dice.choice(["", "\ufeff"])
        for row in grid.split():
            text += dice.choice(["", " ", "\t"]).join(dice.choice([row, row.lower()]))
            text += dice.choice(["", "  ", " // S#é"]) + dice.choice(["\n", "\r\n", "\r", "\n\n"])
        file.write_bytes(text.encode())
        assert Race(tracks=(str(file),)).tracks == (grid,)
        track = parse(grid)
        assert track.to_finish[track.start[0] * track.width + track.start[1]] == moves


def test_a_damaged_grid_is_refused_or_read_as_it_stands():
    dice, refused = random.Random(1), 0
    for _ in range(1000):
        marks = list(winding_grid(dice)[0])
        for _ in range(dice.randint(1, 3)):
            marks[dice.randrange(len(marks))] = dice.choice([*"##..DDSF\n\0ß", ""])
        try:
            track = parse("".join(marks))
        except TrackError:
            refused += 1
        else:
            assert to_text(track).split() == "".join(marks).split()
    assert 500 < refused < 950


def test_a_route_too_long_for_a_race_is_refused():
    rows = ["." * 200, "#" * 199 + ".", "." * 200, "." + "#" * 199] * 3
    text = "S" + "\n".join(rows)[1:].removesuffix(rows[-1]) + "F" + "#" * 199
    with pytest.raises(SettingError, match="its route has 1205 moves"):
        Race(tracks=(text,))


def test_files_that_cannot_be_read_are_named(tmp_path):
    with pytest.raises(SettingError, match=r"cannot read .*gone\.txt: No such file"):
        Race(tracks=(str(tmp_path / "gone.txt"),))
    with pytest.raises(SettingError, match=r"has no \.txt file"):
        Race(tracks=(str(tmp_path),))
    (tmp_path / "large.bin").write_bytes(bytes(2**20))
    with pytest.raises(SettingError, match="at most 1 MB"):
        Race(tracks=(str(tmp_path / "large.bin"),))
    (tmp_path / "wide.txt").write_text(TRACK, encoding="utf-16")
    with pytest.raises(SettingError, match="line 1 is not UTF-8 text"):
        Race(tracks=(str(tmp_path),))


def test_a_folders_tracks_are_raced_in_numbered_order_and_then_again(tmp_path):
    for name, length in (("10.txt", 10), ("2.TXT", 2), (".hidden.txt", 5), ("notes.md", 7)):
        (tmp_path / name).write_text("S" + "." * (length - 1) + "F")
    tables = Race(races=3, tracks=(str(tmp_path),)).reset(KEY[None], 1).calendar
    assert tables.to_finish[0, :, 0, 0].tolist() == [2, 10, 2]


def test_a_run_outlives_its_track_files(tmp_path):
    file, run = tmp_path / "my track.txt", tmp_path / "run"
    file.write_text(TRACK)
    overrides = ["env=race", "env.races=1", "policy=mlp", "gif=false", "validation.episodes=2"]
    overrides += ["search.population=4", "episodes=1", "stop.generations=1"]
    neuroevo.train(*overrides, f"env.tracks=['{file}']", out=run)
    file.write_text("SF")
    assert neuroevo.load(run).world.tracks == (TRACK,)
    file.unlink()
    neuroevo.resume(run, "stop.generations=2")
    assert neuroevo.load(run / "best.pt").world.tracks == (TRACK,)
