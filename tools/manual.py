"""Makes manual pages of the reference pages in doc/, with lowdown."""
import datetime
import re
import subprocess
from typing import NamedTuple

from tools.cluster import TOP


class Page(NamedTuple):
    name: str
    section: int
    summary: str
    in_samba: bool = False  # Its ctdb package has a page of that name.

    def title(self, prefix: str) -> str:
        return prefix + self.name if self.in_samba else self.name


PAGES = {
    "ctdb.md": Page("ctdb", 1, "query and control a Ferry cluster", True),
    "ctdbd.md": Page("ctdbd", 8, "Ferry's cluster daemon for Samba", True),
    "configuration.md": Page("ctdb.conf", 5, "the configuration files of Ferry", True),
    "harness.md": Page("ctdb-harness", 1, "prove the network between the nodes of a cluster"),
    "json.md": Page("ferry-json", 7, "the fields of ctdb --json"),
    "client.md": Page("libferry-client", 3, "talk to ctdbd from C"),
    "ibwrapper.md": Page("libibwrapper", 3, "RDMA connections on talloc and tevent"),
}


def cells_of(line: str) -> list[str]:
    return [cell.strip().replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]]


def list_of_table(table: re.Match[str]) -> str:
    """A table of sentences is too wide for a terminal, so each row becomes a term with its text."""
    titles, _, *rows = map(cells_of, table[0].splitlines())
    labels = ["" if len(titles) == 2 or title in ("", "Meaning", "Holds") else f"{title}: "
              for title in titles]
    terms = 2 if titles[0] == "Section" else 1
    entries = []
    for row in rows:
        term = f"[{row[0]}] {row[1]}" if terms == 2 else row[0]
        texts = [label + cell for label, cell in zip(labels[terms:], row[terms:]) if cell]
        entries.append(f"{term}\n: " + " ".join(t.rstrip(".") + "." for t in texts) + "\n\n")
    return (f"*{titles[0]}:*\n\n" if " " in titles[0] else "") + "".join(entries)


def markdown_of(source: str, prefix: str, doc_directory: str) -> str:
    def reference(link: re.Match[str]) -> str:
        text, target = link[1], link[2].partition("#")[0].removeprefix("../")
        if target in PAGES:
            name = f"**{PAGES[target].title(prefix)}**({PAGES[target].section})"
        else:
            name = f"*{target}*"
        return text if not target else name if text == target else f"{text} ({name})"

    page = PAGES[source]
    body = (TOP / "doc" / source).read_text().partition("\n")[2]
    body = re.sub(r"\[([^]]+)\]\(([^)]+)\)", reference, body)
    body = re.sub(r"(^\|.*\n)+", list_of_table, body, flags=re.MULTILINE)
    body = re.sub(r"^## (.*)", lambda heading: f"# {heading[1].upper()}", body, flags=re.MULTILINE)
    body = re.sub(r"^### ", "## ", body, flags=re.MULTILINE)
    others = ", ".join(f"**{other.title(prefix)}**({other.section})"
                       for other in PAGES.values() if other != page)
    return (f"# NAME\n\n{page.title(prefix)} - {page.summary}\n\n# DESCRIPTION\n{body}\n"
            f"# SEE ALSO\n\n{others}\n\nThe pages named *TOPIC.md* are in *{doc_directory}*.\n")


def render(source: str, prefix: str, doc_directory: str, version: str) -> str:
    """`prefix` goes before the names that Samba's pages have too."""
    page = PAGES[source]
    date = datetime.date.fromtimestamp((TOP / "doc" / source).stat().st_mtime)
    facts = {"title": page.title(prefix).upper(), "section": page.section, "volume": "Ferry",
             "source": f"Ferry {version}", "date": date.isoformat()}
    text = subprocess.check_output(
        ["lowdown", "-s", "-Tman", "--out-no-smarty", "--parse-no-super", "--parse-no-autolink",
         "--parse-no-metadata", *(f"-M{key}={value}" for key, value in facts.items())],
        input=markdown_of(source, prefix, doc_directory), text=True)
    # Not every formatter can follow lowdown's way of setting a term above its text.
    text = re.sub(r'^\.[LP]P\n(.+)\n\.if n (?:.*\n){4}\.IP "" 5n$', r".TP 3n\n\1", text, flags=re.M)
    return re.sub(r"\\f(C|\(C[RBI]|\[C[RBI]*\])", r"\\fB", text)  # A terminal has no font for code.
