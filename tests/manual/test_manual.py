"""The manual pages, as a terminal shows them, against the tables of the programs."""
import json
import re
import subprocess
from functools import cache

import pytest

from tools import manual
from tools.cluster import SANITIZED, TOP
from tools.install import LIBRARIES

DOCUMENTS = [TOP / "README.md", *sorted(TOP.glob("doc/*.md"))]


@cache
def page(source):
    roff = manual.render(source, "", "/doc", "1")
    subprocess.run(["mandoc", "-Tlint", "-Werror"], input=roff, text=True, check=True)
    shown = subprocess.check_output(["mandoc", "-Tutf8", "-Owidth=1000"], input=roff, text=True)
    return re.sub(".\b", "", shown).replace("\xa0", " ")


def terms(source):
    """The lines that begin an entry of a list."""
    return "\n".join(re.findall(r"^ {7}(\S.*)\n {10}\S", page(source), re.M))


def said_by(program, *args):
    return subprocess.check_output([SANITIZED / program, *args], text=True)


def options_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-zA-Z?][a-z-]*", text)) - {"--usage"}


@pytest.mark.parametrize("source", manual.PAGES)
def test_no_markup_is_left(source):
    assert page(source).split()[3:5] == ["NAME", manual.PAGES[source].name]
    assert not re.search(r"\]\(|\*\*|\|---|```", page(source))


def test_commands_and_options_of_ctdb():
    commands = {each["name"] for each in json.loads(said_by("ctdb", "-j", "help"))["commands"]}
    assert set(re.findall(r"(?:^|, )([a-z][a-z-]+)", terms("ctdb.md"), re.M)) == commands
    assert options_in(terms("ctdb.md")) == options_in(
        "\n".join(re.findall(r"^  (-.*?)  ", said_by("ctdb", "help"), re.M)))


def test_options_of_the_daemon_and_the_harness():
    for program, source in ("ctdbd", "ctdbd.md"), ("ctdb-harness", "harness.md"):
        options = options_in(said_by(program, "--help")) - {"-?", "--help"}
        assert options and options <= options_in(page(source))
    assert options_in(terms("harness.md")) <= options


def test_keys_of_the_configuration():
    rows = re.findall(r'^\t\{ "(\w+)", "([\w ]+)",.*?(SCOPE_\w+)',
                      (TOP / "common/config.c").read_text(), re.M | re.S)
    listed = {(section, key.strip(" *†")) for section, keys in re.findall(
        r"^\[(\w+)\] (.+)", terms("configuration.md"), re.M) for key in keys.split(", ")}
    unlisted = {(section, key) for section, key, _ in rows} ^ listed
    assert unlisted == {("cluster", "transport"), ("cluster", "recovery lock"),
                        ("cluster", "leader timeout")}
    assert all(key in page("configuration.md") for _, key in unlisted)


def test_tunables():
    """tests/cluster/test_tunables.py checks which of them have an effect."""
    names = re.findall(r'^\t\[TUNABLE_\w+\] = \{ "(\w+)", (\d+)',
                       (TOP / "common/tunables.c").read_text(), re.M)
    assert len(names) > 20
    for name, default in names:
        assert re.search(rf"\b{name}\b.*\n +Default: [\d, ]*\b{default}\b", page("ctdbd.md")), name


def test_calls_and_headers_of_the_libraries():
    calls = re.findall(r"^\t(\w+);", (TOP / "ib/symbols.map").read_text(), re.M)
    assert set(re.findall(r"ibw_\w+", terms("ibwrapper.md"))) == set(calls)
    assert set(re.findall(r"client/\w+\.h", terms("client.md"))) == set(LIBRARIES["ferry-client"])


@pytest.mark.parametrize("document", DOCUMENTS, ids=lambda path: path.name)
def test_links_lead_somewhere(document):
    assert document == DOCUMENTS[0] or f"(doc/{document.name})" in DOCUMENTS[0].read_text()
    for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", document.read_text()):
        target = document.parent / name if name else document
        headings = re.findall(r"^#+ (.+)", target.read_text().lower(), re.M)
        anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
        assert not anchor or anchor in anchors
