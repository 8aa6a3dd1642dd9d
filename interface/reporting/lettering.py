"""Users' labels in a figure: each in fonts that have its letters, or else as a number that the caption explains."""

from collections.abc import Iterator
from functools import cache
from importlib import metadata
from pathlib import Path

import matplotlib
from matplotlib import font_manager
from matplotlib.category import StrCategoryFormatter
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.text import Text

from scalebridge.formatting import printable

FAMILY = "DejaVu Sans"
# Longer entries of a legend, or labels of ticks, would leave no room for the plot.
_LONGEST = 48


def make_legible(figure: Figure) -> dict[str, str]:
    """Returns the key: for each number, the label that it stands for."""
    numbers: dict[str, str] = {}

    def lettered(text: str, is_entry: bool) -> tuple[str, list[str]]:
        shown = printable(text)
        families = _families("".join(sorted(set(shown) - {"\n"})))
        if families and not (is_entry and len(shown) > _LONGEST):
            return shown, families
        return numbers.setdefault(shown, f"†{len(numbers) + 1}"), [FAMILY]

    entries = {text for legend in figure.findobj(Legend) for text in legend.get_texts()}
    for text in figure.findobj(Text):
        shown, families = lettered(text.get_text(), text in entries)
        if (shown, families) != (text.get_text(), [FAMILY]):
            text.set(text=shown, fontfamily=families)
    for ruler in (ruler for axes in figure.axes for ruler in (axes.xaxis, axes.yaxis)):
        # These are written anew whenever the figure is drawn.
        if isinstance(formatter := ruler.get_major_formatter(), StrCategoryFormatter):
            places = ruler.get_majorticklocs()
            labels = [lettered(text, True) for text in formatter.format_ticks(places)]
            fallbacks = [FAMILY, *(family for _, families in labels for family in families)]
            ruler.set_ticks(places, [shown for shown, _ in labels], fontfamily=list(dict.fromkeys(fallbacks)))
    return {number: label for label, number in numbers.items()}


def _families(letters: str) -> list[str] | None:
    """None if some letter is in no font."""
    missing, families = set(map(ord, letters)) - _letters_of(FAMILY), [FAMILY]
    for family in _other_families() if missing else ():
        if found := missing & _letters_of(family):
            families.append(family)
            if not (missing := missing - found):
                break
    return None if missing else families


def _other_families() -> Iterator[str]:
    yield _japanese_family()
    # Among matplotlib's own are fonts of symbols, and one that has a box for every letter.
    installed = (
        font
        for font in font_manager.fontManager.ttflist
        if not Path(font.fname).is_relative_to(matplotlib.get_data_path())
    )
    regular = {font.name for font in installed if font.style == "normal" and font.weight == 400}
    yield from sorted(name for name in regular if "lastresort" not in name.lower().replace(" ", ""))


@cache
def _japanese_family() -> str:
    """Servers seldom have a font with kanji. Importing this one's package would change the caller's rcParams."""
    path = str(metadata.distribution("matplotlib-fontja").locate_file("matplotlib_fontja/fonts/ipaexg.ttf"))
    font_manager.fontManager.addfont(path)
    return font_manager.get_font(path).family_name


@cache
def _letters_of(family: str) -> frozenset[int]:
    return frozenset(
        font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=[family]))).get_charmap()
    )
