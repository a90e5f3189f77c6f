import re

import pytest

import neuroevo
from scripts import make_reference

REMEDY = "is missing from docs/reference.md. Run `python scripts/make_reference.py`."
THINGS = [thing for section in make_reference.sections() for thing in section.objects]


def squeezed(text):
    return re.sub(r"[\s\\]", "", text)


def entries():
    page = make_reference.PAGE.read_text(encoding="utf-8")
    return dict(re.findall(r"^### `(\w+)`\n(.*?)(?=^#|\Z)", page, re.MULTILINE | re.DOTALL))


@pytest.mark.parametrize("thing", THINGS, ids=lambda thing: thing.__name__)
def test_the_page_has_each_public_signature(thing):
    entry = squeezed(entries().get(thing.__name__, ""))
    for signature in make_reference.signatures(thing):
        assert squeezed(signature) in entry, f"{signature} {REMEDY}"


def test_it_has_each_function_and_what_that_gives_and_nothing_that_has_gone():
    assert set(entries()) == {thing.__name__ for thing in THINGS} >= set(neuroevo.__all__)
    for name in set(neuroevo.__all__) - {"UserError"}:
        [signature] = make_reference.signatures(getattr(neuroevo, name))
        given = set(re.findall(r"\b[A-Z]\w+", signature.rpartition("->")[2]))
        assert given - {"Any", "Iterator", "Path"} <= set(entries()), "Add it to RESULTS."
