"""The report's charts, each as a data URI."""

import base64
import io
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

_INK = "#2458a6"
_STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "font.size": 9,
    "svg.fonttype": "none",  # The browser has fonts for every script.
    "font.family": "sans-serif",
    "svg.hashsalt": "rankview",
    "text.parse_math": False,  # A $ in a user's name is a $.
}


def _as_uri(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


@matplotlib.rc_context(_STYLE)
def learning_curves(history: list[dict[str, float]], metric: str) -> str:
    figure = Figure((9, 2.5), layout="constrained")
    epochs = [epoch["epoch"] for epoch in history]
    kept = max(reversed(history), key=lambda epoch: epoch["metric"])
    titles = {"loss": "Training loss", "metric": f"Eval {metric} (the dot marks the weights kept)"}
    for axes, (key, title) in zip(figure.subplots(1, 2), titles.items()):
        axes.plot(epochs, [epoch[key] for epoch in history], color=_INK)
        axes.plot(kept["epoch"], kept[key], "o", color=_INK)
        axes.set(title=title, xlabel="epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _as_uri(figure)


@matplotlib.rc_context(_STYLE)
def data_shape(counts: dict[str, Any]) -> str:
    figure = Figure((9, 2.3), layout="constrained")
    titles = {
        "list_sizes": ("Lists by size", "documents"),
        "labels": ("Documents by label", "label"),
    }
    for axes, (key, (title, unit)) in zip(figure.subplots(1, 2), titles.items()):
        values, weights = np.array(list(counts[key]), float), list(counts[key].values())
        if len(values) > 30:
            axes.hist(values, 30, weights=weights, color=_INK, rwidth=0.85)
        else:
            axes.bar(values, weights, 0.8 * min(np.diff(values), default=1), color=_INK)
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.set(title=title, xlabel=unit)
    return _as_uri(figure)


@matplotlib.rc_context(_STYLE)
def importance(drops: dict[str, float], metric: str) -> str:
    names = list(drops)[:15]
    figure = Figure((9, 0.7 + 0.22 * len(names)), layout="constrained")
    axes = figure.subplots()
    labels = ["".join(filter(str.isprintable, name))[:40] for name in names]
    axes.barh(range(len(names)), [drops[name] for name in names], color=_INK, tick_label=labels)
    axes.invert_yaxis()
    axes.set(xlabel=f"fall in {metric} when the feature is shuffled")
    return _as_uri(figure)


@matplotlib.rc_context(_STYLE)
def position_bias(curve: list[float], about: dict[str, Any]) -> str:
    figure = Figure((9, 2.5), layout="constrained")
    rates = np.array(about["click_rates"][:50], float)
    source = "as given" if about["source"] == "given" else "estimated"
    shown = {
        "Click rate in training": rates,
        f"Examination, {source}": np.array(curve[: len(rates)]),
    }
    for axes, (title, values) in zip(figure.subplots(1, 2), shown.items()):
        axes.plot(about["top"] + np.arange(len(values)), values, "o-", color=_INK, markersize=4)
        axes.set(title=title, xlabel="position", ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _as_uri(figure)
