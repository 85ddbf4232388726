"""The look that all figures share. It is set artist by artist, never in `rcParams`."""

import io
import re
import textwrap
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from bayescox.display import format_p

# From the palette of Okabe and Ito, which readers with any common colour blindness can tell apart.
POSTERIOR = "#0072B2"
COX = "#D55E00"
TIPPED = "#A8327D"
GROUPS = (POSTERIOR, COX, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
INK = "#1F2933"
MUTED = "#616E7C"
BAND = "#F2F4F7"
FONT_SIZE = 9.0
# Users' labels are drawn as they are: two dollar signs do not start a formula.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
# At a low resolution, letters are rounded up to whole pixels.
_HINTING = 1.07
# White space that marks where a name may break, and is never drawn.
_BREAK = "\f"
DASHED = (0, (3, 2))

_DASHES = ("-", (0, (5, 2)), (0, (1, 1.5)), (0, (5, 1.5, 1, 1.5)))
MOST_GROUPS = len(GROUPS) * len(_DASHES)


def group_look(place: int, count: int) -> dict[str, Any]:
    """The colour and dashes of one of `count` curves. Too many to tell apart all look alike."""
    if count > MOST_GROUPS:
        return {"color": POSTERIOR, "linewidth": 0.6, "alpha": 0.5}
    return {"color": GROUPS[place % len(GROUPS)], "linestyle": _DASHES[place // len(GROUPS)]}


def lettering(size: float = FONT_SIZE, colour: str = INK) -> dict[str, Any]:
    """The keywords of any text."""
    return {"size": size, "color": colour, **LITERAL}


def lines_of(label: object, characters: int) -> list[str]:
    """A label in lines. A name that is too long for one breaks between its parts."""

    def parted(name: re.Match[str]) -> str:
        return re.sub(r"(?<=[_:])(?=.)", _BREAK, name[0])

    text = re.sub(rf"\S{{{characters + 1},}}", parted, " ".join(str(label).split()))
    lines = textwrap.wrap(text, characters, replace_whitespace=False)
    return [line.replace(_BREAK, "") for line in lines]


def wrap(label: object, characters: int, lines: int = 3) -> str:
    """A label on a few lines. One that is longer loses its middle: its end may name a level."""
    parts = lines_of(label, characters)
    if len(parts) > lines:
        rest, half = " ".join(parts[lines - 1 :]), characters // 2
        parts[lines - 1 :] = [f"{rest[: half - 1].rstrip()}…{rest[-half:].lstrip()}"]
    return "\n".join(parts)


def text_width(text: str, weight: str = "normal") -> float:
    """The width of the longest line, in points."""
    font = FontProperties(size=FONT_SIZE, weight=weight)
    measure = text_to_path.get_text_width_height_descent
    return _HINTING * max(measure(line, font, ismath=False)[0] for line in text.split("\n"))


def spell_p(p: float) -> str:
    """A p-value as it reads in a sentence."""
    return f"p = {format_p(p)}".replace("= <", "< ") if p >= 0 else "p not available"


def as_svg(figure: Figure) -> str:
    """A figure as SVG that is the same on every run, with text that stays text."""
    svg = io.StringIO()
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "bayescox"}):
        figure.savefig(svg, format="svg", dpi=110, metadata={"Date": None, "Creator": None})
    return svg.getvalue()
