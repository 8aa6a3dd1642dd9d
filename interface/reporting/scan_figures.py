"""The figures of one scan that `characterise` has solved."""

from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from scalebridge.formatting import number
from scalebridge.names import PROPERTY_WORDS
from scalebridge.pipelines.characterise.results import Scan, Solved
from scalebridge.reporting.page import COLOURS, colour, panels
from scalebridge.solvers.materials.anisotropy import young_along
from scalebridge.surrogates.representative import typical

_ANGLES = np.linspace(0, 2 * np.pi, 361)
_SOLID, _MOST_IN_A_LEGEND = "#d9d9d9", 12
_LINES = ("-", "--", ":")


class ScanFigures:
    def __init__(self, scan: Scan) -> None:
        assert scan.survey
        self._scan, self._survey = scan, scan.survey

    def slices(self) -> Figure:
        sections, legend = self._survey.sections, self._survey.legend
        count = len(sections)
        figure, axes = panels(2 * count, max(count, 2), (3.3, 3.1))
        colours = [_SOLID, *(COLOURS[label % len(COLOURS)] for label in range(len(legend) - 1))]
        low, high = np.nanquantile(np.concatenate([each.grey.ravel() for each in sections]), [0.002, 0.998])
        for section, scanned, segmented in zip(sections, axes, axes[count:], strict=False):
            down, right = (axis for axis in range(len(self._survey.shape)) if axis != section.across)
            height, width = (
                self._survey.reading.voxel[axis] * section.lengths[place] for place, axis in enumerate((down, right))
            )
            style = {"extent": (0, width, height, 0), "interpolation": "nearest"}
            style["aspect"] = "equal" if 1 / 8 < height / width < 8 else "auto"
            scanned.imshow(section.grey, cmap="gray", vmin=low, vmax=high, **style)
            segmented.imshow(section.labels, cmap=ListedColormap(colours), vmin=-0.5, vmax=len(legend) - 0.5, **style)
            unit = f" [{self._survey.reading.unit}]" * bool(self._survey.reading.unit)
            for axis, what in ((scanned, "as stored"), (segmented, "as segmented")):
                where = f"middle of axis {section.across}, " * (section.across is not None)
                axis.set(xlabel=f"axis {right}{unit}", ylabel=f"axis {down}{unit}", title=where + what)
        shown = [label for label in range(len(legend)) if any((each.labels == label).any() for each in sections)]
        patches = [Patch(color=colours[label], label=legend[label]) for label in shown[:_MOST_IN_A_LEGEND]]
        figure.legend(handles=patches, loc="outside lower center", ncols=4)
        return figure

    def directions(self) -> Figure:
        """A panel for each quantity, with a curve for each plane of two axes."""
        surfaces, dimensions = self._survey.surfaces, len(self._survey.shape)
        unit = self._survey.reading.unit or "voxel"
        curves: dict[str, Callable[[np.ndarray], np.ndarray]] = {f"surfaces crossed [1/{unit}]": surfaces.crossings}
        curves |= {PROPERTY_WORDS[name]: _along(each) for name, each in self._scan.properties.items()}
        figure = Figure(figsize=(max(2.9 * len(curves), 5), 3.8), layout="constrained")
        for place, (title, along) in enumerate(curves.items()):
            axis: Any = figure.add_subplot(1, len(curves), place + 1, projection="polar")
            for index, (first, second) in enumerate(combinations(range(dimensions), 2)):
                directions = np.zeros((len(_ANGLES), dimensions))
                directions[:, first], directions[:, second] = np.cos(_ANGLES), np.sin(_ANGLES)
                style = {
                    "color": colour(index),
                    "ls": _LINES[index],
                    "label": f"axis {first} at 0°, axis {second} at 90°",
                }
                values = along(directions)
                # Across a round core there is no flow, which leaves single points.
                axis.plot(_ANGLES, values, marker="o" if np.isnan(values).any() else "", clip_on=False, **style)
            top = axis.dataLim.y1 if 0 < axis.dataLim.y1 < np.inf else 1.0
            axis.set(ylim=(0, 1.05 * top), xticks=np.arange(4) * np.pi / 2, yticks=[top / 2, top], yticklabels=[])
            axis.set_title(f"{title}\nouter ring: {number(top, 3)}", pad=28)
            axis.spines["polar"].set_visible(False)
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
        return figure

    def threshold(self) -> Figure:
        greys = self._survey.greys
        assert greys
        figure, (histogram, effect) = panels(2, size=(4.6, 3.0))
        histogram.stairs(100 * greys.shares, greys.edges, fill=True, color="grey")
        for threshold in greys.thresholds:
            histogram.axvline(threshold, color=colour(1), lw=1)
            histogram.axvspan(threshold - greys.step, threshold + greys.step, color=colour(1), alpha=0.2, lw=0)
        histogram.set(xlabel="grey value", ylabel="per cent of the voxels")
        for index, (name, (less, own, more)) in enumerate(self._scan.by_threshold.items()):
            if own:
                changes = 100 * (np.array([less, own, more]) / own - 1)
                effect.plot(
                    [-greys.step, 0, greys.step],
                    changes,
                    "o-",
                    color=colour(index),
                    label=PROPERTY_WORDS[name].partition(" [")[0],
                )
        effect.set(xlabel="threshold moved towards more pore", ylabel="change [%]", xticks=[-greys.step, 0, greys.step])
        effect.grid(axis="y", lw=0.4)
        effect.legend()
        return figure

    def size(self) -> Figure:
        series = {"porosity": (self._survey.porosity, self._survey.block_porosities)} if self._survey.porosity else {}
        series |= {name: (each.value, each.blocks) for name, each in self._scan.properties.items()}
        figure, axes = panels(max(len(series), 1), 4, (2.9, 2.8))
        for axis, (name, (whole, blocks)) in zip(axes, series.items(), strict=False):
            for divisor, values in blocks.items():
                across = np.random.default_rng(0).uniform(-0.15, 0.15, len(values))
                axis.plot(across - np.log2(divisor), values, ".", ms=3, alpha=0.5, color=colour(0))
            divisors = sorted(blocks, reverse=True)
            means = [blocks[each].mean() if name == "porosity" else typical(blocks[each], whole) for each in divisors]
            axis.plot(-np.log2([*divisors, 1]), [*means, whole], "o-", color=colour(1))
            axis.set_xticks(-np.log2([*divisors, 1]), [*(f"1/{each}" for each in divisors), "whole"])
            axis.set(
                xlabel="edge of the blocks",
                title=PROPERTY_WORDS[name],
                ylim=(0, 1.08 * axis.dataLim.y1 or 1),
                xmargin=0.1,
            )
        return figure


def _along(solved: Solved) -> Callable[[np.ndarray], np.ndarray]:
    if solved.name == "stiffness":
        return lambda directions: young_along(solved.tensor, directions)

    def permeability(directions: np.ndarray) -> np.ndarray:
        unsolved = (np.abs(directions) > 1e-9) @ np.isnan(solved.tensor.diagonal())
        return np.where(unsolved, np.nan, ((directions @ np.nan_to_num(solved.tensor)) * directions).sum(axis=1))

    return permeability
