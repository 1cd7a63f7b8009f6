"""Measures Ferry and Debian's ctdbd in turns, and sets the medians against the targets."""
import math
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median
from typing import Generic, TypeVar

from tests.bench.chart import Bar
from tools.cluster import STOCK_CTDB, STOCK_CTDBD, Cluster, loopback_addresses
from tools.command import SHORT_TMP

Figures = Mapping[str, float]
Subject = TypeVar("Subject")
AGAINST_STOCK = ("Ferry", "Stock")


@dataclass(frozen=True)
class Effort:
    rounds: int
    seconds: float  # Of one measurement.
    minutes: float = 10  # Of the load suite.
    row: str = ""  # Only the rows with this in their title.
    ferry: bool = True
    stock: bool = True
    bars: list[Bar] = field(default_factory=list)  # Gathers the rows for the chart.

    def wants(self, title: str) -> bool:
        return self.row.lower() in title.lower()


class NoSuchRow(Exception):
    """The effort leaves nothing of a suite."""


@dataclass(frozen=True)
class Row:
    """One figure of a work. `target` is how many times better than stock Ferry has to be."""
    title: str
    key: str
    target: float | None
    more_is_better: bool = False
    least: float | None = None  # Instead of a target: the least for Ferry's own figure.

    def ratio(self, ferry: Sequence[float], stock: Sequence[float]) -> float:
        ratio = median(ferry) / median(stock)
        return ratio if self.more_is_better else 1 / ratio

    def is_met(self, ferry: Sequence[float], stock: Sequence[float]) -> bool:
        if not self.goal(ferry, stock):
            return True
        if self.target is None:
            return median(ferry) >= (self.least or 0)
        return self.ratio(ferry, stock) >= self.target

    def goal(self, ferry: Sequence[float], stock: Sequence[float]) -> str:
        """Empty unless these figures can be judged."""
        if self.least is not None and ferry:
            return f"{self.least:g}"
        return f"{round(self.target, 2)}x" if self.target is not None and ferry and stock else ""


def tail(title: str) -> Row:
    """The 99th percentile, which must not be worse than stock's."""
    return Row(f"{title}, p99 us", "p99_us", 1.0)


@dataclass(frozen=True)
class Work(Generic[Subject]):
    measure: Callable[[Subject, float], Figures]
    rows: Sequence[Row]
    floor: Callable[[float], Figures] | None = None  # The same work through two bare relays.


@dataclass
class Values:
    ferry: list[float] = field(default_factory=list)
    stock: list[float] = field(default_factory=list)
    floor: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Limited:
    """A figure whose target is a limit of its own. What never happened took infinitely long."""
    title: str
    ferry: Sequence[float]
    stock: Sequence[float]  # Empty where stock has no counterpart.
    limit: float | None
    factor: float | None = None  # With a limit: how many times faster than stock it also has to be.

    def is_met(self) -> bool:
        if self.limit is None:
            return True
        if self.factor and self.factor * median(self.ferry) > median(self.stock):
            return False
        return median(self.ferry) <= self.limit and math.inf not in self.ferry

    def goal(self) -> str:
        return f"{self.limit:,}" + (f" and {self.factor:g}x" if self.factor else "")


@contextmanager
def both_clusters(count: int) -> Iterator[tuple[Cluster, Cluster]]:
    """Ferry and stock, healthy and with the same settings."""
    settings = {"legacy": {"realtime scheduling": "false"}}
    print(f"Starting {count} nodes of each daemon", file=sys.stderr)
    with (tempfile.TemporaryDirectory(prefix="ferry-bench-", dir=SHORT_TMP) as directory,
          Cluster(Path(directory, "ferry"), loopback_addresses(count), settings) as ferry,
          Cluster(Path(directory, "stock"), loopback_addresses(count), settings,
                  ctdbd=STOCK_CTDBD, ctdb=STOCK_CTDB) as stock):
        ferry.start()
        stock.start()
        yield ferry, stock


def verdict(met: bool) -> str:
    return "PASS" if met else "MISS"


def print_table(lines: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*lines)]
    for first, *rest in lines:
        print("  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip())


def with_spread(values: Sequence[float], digits: int = 0) -> str:
    if not values:
        return ""
    middle, lowest, highest = ("never" if value == math.inf else f"{value:,.{digits}f}"
                               for value in (median(values), min(values), max(values)))
    return middle if len(values) == 1 else f"{middle} ({lowest} to {highest})"


def judge(heading: str, rows: Sequence[Limited], digits: int = 0) -> bool:
    """Prints the table, and returns whether every limit is kept."""
    print_table([[f"{heading}: median (lowest to highest)", "Ferry", "Stock", "Target", ""],
                 *([row.title, with_spread(row.ferry, digits), with_spread(row.stock, digits),
                    *(["", ""] if row.limit is None else [row.goal(), verdict(row.is_met())])]
                   for row in rows)])
    return all(row.is_met() for row in rows)


def describe(row: Row, values: Values, has_floor: bool) -> list[str]:
    ferry, stock = values.ferry, values.stock
    goal = row.goal(ferry, stock)
    return [row.title, with_spread(ferry), with_spread(stock),
            *[with_spread(values.floor)] * has_floor,
            f"{row.ratio(ferry, stock):.2f}x" if ferry and stock else "",
            goal, verdict(row.is_met(ferry, stock)) if goal else ""]


def take_turns(works: Sequence[Work[Subject]], ferry: Subject | None, stock: Subject | None,
               effort: Effort) -> dict[Row, Values]:
    values = {row: Values() for work in works for row in work.rows}
    for number in range(effort.rounds):
        print(f"Round {number + 1} of {effort.rounds}", file=sys.stderr)
        for work in works:
            turns: list[tuple[str, Callable[[float], Figures]]] = [
                (name, partial(work.measure, subject))
                for name, subject in [("ferry", ferry), ("stock", stock)] if subject]
            if work.floor:
                turns.append(("floor", work.floor))
            for name, measure in turns[::-1] if number % 2 else turns:
                figures = measure(effort.seconds)
                for row in work.rows:
                    getattr(values[row], name).append(figures[row.key])
    return values


def compare(works: Sequence[Work[Subject]], ferry: Subject | None, stock: Subject | None,
            effort: Effort, names: tuple[str, str] = AGAINST_STOCK) -> bool:
    """Prints the table, and returns whether every target is met."""
    values = take_turns(works, ferry, stock, effort)
    has_floor = any(work.floor for work in works)
    print_table([
        ["Median (lowest to highest)", *names, *["Floor"] * has_floor, "Better by", "Target", ""],
        *(describe(row, each, has_floor) for row, each in values.items())])
    effort.bars.extend(
        Bar(row.title.rpartition(",")[0], row.ratio(each.ferry, each.stock), row.target,
            row.ratio(each.floor, each.stock) if each.floor else None)
        for row, each in values.items()
        if names == AGAINST_STOCK and each.ferry and each.stock and row.target and row.target > 1)
    return all(row.is_met(each.ferry, each.stock) for row, each in values.items())
