"""Draws how many times as fast as stock Ferry is, as SVG."""
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape

WIDTH, LABELS, MARGIN, ROW = 780, 270, 60, 28
MET, MISSED, INK, FAINT = "#2b7bba", "#d98c1f", "#222", "#ccc"
LONGEST = 6  # A longer bar is cut, and its figure tells the rest.


@dataclass(frozen=True)
class Bar:
    """The figures are ratios to stock."""
    title: str
    ferry: float
    target: float
    floor: float | None


def text(x: float, y: float, words: str, anchor: str = "start", colour: str = INK) -> str:
    return (f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">'
            f"{escape(words)}</text>")


def line(x: float, top: float, bottom: float, colour: str, width: int) -> str:
    return f'<path d="M{x:.0f} {top:.0f}V{bottom:.0f}" stroke="{colour}" stroke-width="{width}"/>'


def ring(x: float, y: float) -> str:
    return f'<circle cx="{x:.0f}" cy="{y:.0f}" r="4" fill="white" stroke="{INK}"/>'


def shapes(bars: Sequence[Bar]) -> Iterator[str]:
    def x_of(ratio: float) -> float:
        return LABELS + min(ratio, most) / most * (WIDTH - LABELS - MARGIN)

    most = min(LONGEST, math.ceil(max(max(bar.ferry, bar.target, bar.floor or 0) for bar in bars)))
    bottom = ROW * (len(bars) + 1.5)
    yield text(LABELS, 20, "Times as fast as stock")
    yield line(WIDTH - 230, 7, 25, INK, 2) + text(WIDTH - 222, 20, "target")
    yield ring(WIDTH - 150, 16) + text(WIDTH - 140, 20, "bare relays")
    for ratio in range(most + 1):
        yield line(x_of(ratio), ROW * 1.25, bottom, FAINT, 1)
        yield text(x_of(ratio), bottom + 16, str(ratio), "middle")
    for number, bar in enumerate(bars):
        y = ROW * (number + 2)
        yield text(LABELS - 10, y + 4, bar.title, "end")
        yield (f'<rect x="{LABELS}" y="{y - 8}" width="{x_of(bar.ferry) - LABELS:.0f}" height="16" '
               f'fill="{MET if bar.ferry >= bar.target else MISSED}"/>')
        yield line(x_of(bar.target), y - 11, y + 11, INK, 2)
        yield text(WIDTH - 10, y + 4, f"{bar.ferry:.2f}", "end")
        if bar.floor:
            yield ring(x_of(bar.floor), y)


def draw(bars: Sequence[Bar]) -> str:
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{ROW * (len(bars) + 3)}" '
        'font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>', *shapes(bars), "</svg>\n"])
