"""Reports of trained networks."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import AutoLocator, LogLocator, NullLocator

from scalebridge.ensemble.draft import Draft
from scalebridge.reporting.fields import stream_plot
from scalebridge.reporting.page import Plot, colour, panels, write_report, write_summary

if TYPE_CHECKING:
    from scalebridge.pipelines.evaluation import Evaluation
    from scalebridge.pipelines.train import Trained

_LOSS_CAPTION = "Loss on the training set (solid) and the validation set (dotted)."


def publish_training(result: "Trained", draft: Draft) -> None:
    evaluation, named = result.evaluation, {result.description.architecture: result}
    plots = [
        Plot("loss", _LOSS_CAPTION, lambda: _losses(named)),
        Plot(
            "cross",
            "Predicted against true: k of every test image, and the median image's pixels.",
            lambda: _cross(evaluation),
        ),
    ]
    if evaluation.showcases:
        plots.append(Plot("streams", "The best, median and worst test image by NMSE.", lambda: _streams(evaluation)))
    write_summary(draft, result.summary())
    write_report(draft, "learning.html.jinja", plots, models=named, linked=False)


def publish_comparison(results: Mapping[str, "Trained"], draft: Draft) -> None:
    write_summary(draft, {"variants": {name: result.summary() for name, result in results.items()}})
    plots = [Plot("loss", _LOSS_CAPTION, lambda: _losses(results))]
    write_report(draft, "learning.html.jinja", plots, models=results, linked=True)


def _losses(results: Mapping[str, "Trained"]) -> Figure:
    figure, (axis,) = panels(1, size=(6, 3.4))
    for index, (name, result) in enumerate(results.items()):
        history = result.description.history
        epochs = np.arange(1, len(history) + 1)
        axis.semilogy(epochs, [row["training_loss"] for row in history], ".-", ms=3, color=colour(index), label=name)
        axis.semilogy(epochs, [row["validation_loss"] for row in history], ".:", ms=3, color=colour(index))
    low, high = axis.get_ylim()
    # Within a decade, 1, 2 and 5 may leave a single tick.
    axis.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)) if high > 10 * low else AutoLocator())
    axis.yaxis.set_major_formatter("{x:g}")
    axis.yaxis.set_minor_locator(NullLocator())
    axis.set(xlabel="epoch", ylabel="loss")
    axis.legend()
    return figure


def _streams(evaluation: "Evaluation") -> Figure:
    figure, axes = panels(3 * len(evaluation.showcases), size=(3.4, 2.8))
    for row, case in enumerate(evaluation.showcases):
        top = float(np.linalg.norm(case.true, axis=0).max())
        fields = {"true": case.true, "predicted": case.predicted, "error": case.predicted - case.true}
        for axis, (title, flux) in zip(axes[3 * row :], fields.items(), strict=False):
            stream_plot(axis, flux, case.pores, None if title == "error" else top)
            axis.set_title(f"{case.title}: {title}")
    return figure


def _cross(evaluation: "Evaluation") -> Figure:
    pairs = {"k": (evaluation.true_k, evaluation.predicted_k)}
    for case in evaluation.showcases[1:2]:
        for name, component in (("flux along", evaluation.direction), ("flux across", 1 - evaluation.direction)):
            pairs[name] = case.true[component].ravel(), case.predicted[component].ravel()
    figure, axes = panels(len(pairs), size=(3.3, 3.1))
    for axis, (name, (true, predicted)) in zip(axes, pairs.items(), strict=True):
        axis.plot(true, predicted, ".", ms=3 if name == "k" else 1)
        axis.axline((true[0], true[0]), slope=1, color="black", lw=0.6, ls="--")
        axis.set(xlabel=f"true {name}", ylabel=f"predicted {name}")
    return figure
