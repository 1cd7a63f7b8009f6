"""Installs the programs, the libraries, the manual and the files that go with them."""
import argparse
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tools import manual
from tools.cluster import RELEASE, TOP
from tools.command import run_command

PACKAGING = TOP / "packaging"
LIBRARIES = {
    "ibwrapper": ["ib/ibwrapper.h"],
    "ferry-client": [f"client/{name}.h" for name in (
        "client", "calls", "calls_addresses", "calls_database", "calls_tickles", "database")],
}


@dataclass
class Entry:
    """A file with `content`, or else a symbolic link."""

    path: Path
    content: bytes = b""
    executable: bool = False
    link_to: Path | None = None


def copy_of(source: Path, path: Path) -> Entry:
    return Entry(path, source.read_bytes(), os.access(source, os.X_OK))


def copy_of_tree(source: Path, path: Path) -> Iterator[Entry]:
    for file in sorted(source.rglob("*")):
        if file.is_file():
            yield copy_of(file, path / file.relative_to(source))


def filled_in(source: Path, path: Path, **values: object) -> Entry:
    return Entry(path, re.sub(r"@(\w+)@", lambda name: str(values[name[1]]),
                              source.read_text()).encode())


def with_their_includes(headers: list[str]) -> set[str]:
    included = [name for header in headers
                for name in re.findall(r'^#include "(.+)"', (TOP / header).read_text(), re.M)]
    return set(headers) | (with_their_includes(included) if included else set())


class Layout:
    def __init__(self, prefix: Path, libdir: Path, beside_ctdb: bool) -> None:
        self.prefix = prefix
        self.libdir = libdir
        self.share = prefix / "share"
        self.name_prefix = "ferry-" if beside_ctdb else ""
        self.private = prefix / "lib/ferry" if beside_ctdb else None
        self.ctdb = (self.private or prefix) / "bin/ctdb"
        self.ctdbd = (self.private or prefix) / "sbin/ctdbd"
        self.version = subprocess.check_output([RELEASE / "ctdb", "version"], text=True).strip()

    def programs(self) -> Iterator[Entry]:
        for path in self.ctdb, self.ctdbd, self.prefix / "bin/ctdb-harness":
            yield copy_of(RELEASE / path.name, path)
        if self.private:
            yield Entry(self.prefix / "bin/ferry-ctdb", link_to=self.ctdb)
            yield Entry(self.prefix / "sbin/ferry-ctdbd", link_to=self.ctdbd)
            # ctdb looks for the event scripts there.
            yield Entry(self.private / "share/ferry", link_to=self.share / "ferry")

    def libraries(self) -> Iterator[Entry]:
        for name, headers in LIBRARIES.items():
            built = max((RELEASE.parent / "shared").glob(f"lib{name}.so.*.*.*"))
            soname = built.name.rsplit(".", 2)[0]
            yield Entry(self.libdir / built.name, built.read_bytes())
            yield Entry(self.libdir / soname, link_to=self.libdir / built.name)
            yield Entry(self.libdir / f"lib{name}.so", link_to=self.libdir / soname)
            yield filled_in(PACKAGING / f"{name}.pc", self.libdir / f"pkgconfig/{name}.pc",
                            prefix=self.prefix, libdir=self.libdir, version=self.version)
            for header in sorted(with_their_includes(headers)):
                yield copy_of(TOP / header, self.prefix / "include/ferry" / header)

    def service(self) -> Iterator[Entry]:
        yield filled_in(PACKAGING / "ferry.service",
                        self.prefix / "lib/systemd/system/ferry.service", ctdbd=self.ctdbd,
                        ctdb=self.ctdb, ctdb_directory=self.ctdb.parent,
                        man_prefix=self.name_prefix)
        yield copy_of(PACKAGING / "completion.sh",
                      self.share / f"bash-completion/completions/{self.name_prefix}ctdb")
        yield copy_of(PACKAGING / "alerts.yml", self.share / "ferry/alerts.yml")
        yield copy_of(PACKAGING / "logrotate", self.share / "ferry/examples/logrotate")
        for folder in "events", "examples":
            yield from copy_of_tree(PACKAGING / folder, self.share / "ferry" / folder)

    def documents(self) -> Iterator[Entry]:
        directory = self.share / "doc/ferry"
        yield copy_of(TOP / "README.md", directory / "README.md")
        for folder in "doc", "examples":
            yield from copy_of_tree(TOP / folder, directory / folder)
        for source, page in manual.PAGES.items():
            text = manual.render(source, self.name_prefix, str(directory / "doc"), self.version)
            name = f"man{page.section}/{page.title(self.name_prefix)}.{page.section}"
            yield Entry(self.share / "man" / name, text.encode())

    def entries(self) -> list[Entry]:
        return [*self.programs(), *self.libraries(), *self.service(), *self.documents()]


def refuse_files_of_packages(paths: list[Path]) -> None:
    present = [str(path) for path in paths if path.exists()]
    if present and shutil.which("dpkg-query"):
        owned = subprocess.run(["dpkg-query", "--search", *present], text=True,
                               capture_output=True, check=False).stdout.splitlines()
        if owned:
            package, path = owned[0].split(": ", 1)
            raise RuntimeError(f"{path} belongs to the package {package}, so nothing was "
                               "installed; choose another --prefix, or use `./dev package`")


def refuse_closed_directories(paths: list[Path]) -> None:
    for path in paths:
        nearest = next(parent for parent in path.parents if parent.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise RuntimeError(f"{nearest} is not a directory that you may write to, so nothing "
                               "was installed; choose another --prefix, or use sudo")


def put(entry: Entry, target: Path) -> None:
    """At one stroke, since the file that it replaces may be running."""
    draft = target.with_name(f".{target.name}.new")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft.unlink(missing_ok=True)
    if entry.link_to:
        draft.symlink_to(os.path.relpath(entry.link_to, entry.path.parent))
    else:
        draft.write_bytes(entry.content)
        draft.chmod(0o755 if entry.executable else 0o644)
    draft.replace(target)


def parse_options() -> argparse.Namespace:
    def directory(text: str) -> Path:
        return Path(os.path.normpath(Path(os.environ.get("CALLED_FROM", Path.cwd()),
                                          os.path.expanduser(text))))

    def plain(path: Path) -> Path:
        if re.search(r"""[\s"'\\$%#:]""", str(path)):
            parser.error(f"{path} has a blank or a character that units and .pc files misread")
        return path

    parser = argparse.ArgumentParser(prog="./dev install", description=__doc__, allow_abbrev=False)
    parser.add_argument("--prefix", type=directory, default="/usr/local", metavar="DIR",
                        help="default: /usr/local")
    parser.add_argument("--libdir", default="lib", metavar="DIR",
                        help="absolute, or below the prefix; default: lib")
    parser.add_argument("--destdir", type=directory, default=os.environ.get("DESTDIR") or "/",
                        metavar="DIR", help="put it all below DIR; default: $DESTDIR")
    parser.add_argument("--beside-ctdb", action="store_true",
                        help="use the names ferry-ctdbd and ferry-ctdb, as the package does")
    options = parser.parse_args()
    options.libdir = plain(directory(os.path.join(plain(options.prefix),
                                                  os.path.expanduser(options.libdir))))
    return options


def main() -> int:
    options = parse_options()
    layout = Layout(options.prefix, options.libdir, options.beside_ctdb)
    entries = layout.entries()
    targets = [options.destdir / entry.path.relative_to("/") for entry in entries]
    refuse_files_of_packages(targets)
    refuse_closed_directories(targets)
    os.umask(0o022)
    for entry, target in zip(entries, targets):
        put(entry, target)
    searched = options.destdir == Path("/") and layout.prefix in (Path("/usr"), Path("/usr/local"))
    if searched and os.geteuid() == 0:
        subprocess.run(["ldconfig"], check=True)
    print(f"Ferry {layout.version} is installed in "
          f"{options.destdir / layout.prefix.relative_to('/')}. Nothing was started.")
    return 0


if __name__ == "__main__":
    run_command("install", main)
