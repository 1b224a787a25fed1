"""Draws the numbers on standard input into the folder named. It computes no encoding itself."""

import io
import math
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from PIL import Image

Series = dict[str, list[float]]

BLUE, ORANGE, GREEN, RED, PINK, GREY = COLOURS = [
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#d55e00",
    "#cc79a7",
    "#555555",
]
STYLE = {
    "axes.prop_cycle": mpl.cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "figure.constrained_layout.use": True,
    "legend.frameon": False,
}


def canvas(title: str, height: float = 3.2) -> Figure:
    figure = Figure(figsize=(8, height), dpi=100)
    figure.suptitle(title)
    return figure


def sinusoidal_table(channels: Series) -> Figure:
    figure = canvas("The sinusoidal table, d = 128", 3.6)
    axes = figure.subplots()
    table = np.array(list(channels.values())).T
    image = axes.imshow(table, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto", interpolation="none")
    axes.set(xlabel="channel", ylabel="position")
    figure.colorbar(image, ticks=[-1, 0, 1])
    return figure


def waves(series: Series) -> Figure:
    figure = canvas("Each pair of channels is a sine and a cosine of one frequency, d = 128", 4)
    position = series.pop("position")
    names = list(series)
    rows = figure.subplots(len(names) // 2, sharex=True, sharey=True)
    for axes, sine, cosine in zip(rows, names[::2], names[1::2], strict=True):
        axes.plot(position, series[sine], label=f"channel {sine}")
        axes.plot(position, series[cosine], label=f"channel {cosine}")
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    rows[-1].set(xlabel="position", xlim=(position[0], position[-1]))
    return figure


def clock_hands(positions: Series) -> Figure:
    figure = canvas("RoPE turns each pair like a clock's hand, d = 16, base 100", 4.6)
    axes = figure.subplots()
    hands = np.array(list(positions.values())).reshape(len(positions), -1, 2)
    rows, pairs, _ = hands.shape
    for row, pair in np.ndindex(rows, pairs):
        axes.add_patch(Circle((pair, -row), 0.42, fill=False, color="#bbbbbb"))
        x, y = 0.42 * hands[row, pair]
        axes.arrow(pair, -row, x, y, width=0.025, length_includes_head=True, color=BLUE)
    axes.set_xticks(range(pairs))
    axes.set_yticks(-np.arange(rows), positions)
    axes.set(xlabel="pair", ylabel="position", aspect="equal")
    axes.set(xlim=(-0.5, pairs - 0.5), ylim=(0.5 - rows, 0.5))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    return figure


def from_three_starts(starts: Series, title: str, quantity: str) -> Figure:
    figure = canvas(title)
    axes = figure.subplots()
    # The curves coincide, so each is thinner than the one under it.
    styles = [("#9ecae1", 7.0), (ORANGE, 3.5), ("black", 1.0)]
    for (start, values), (colour, width) in zip(starts.items(), styles, strict=True):
        axes.plot(values, color=colour, linewidth=width, label=f"p = {int(start):,}")
    axes.set(xlabel="offset n", ylabel=quantity)
    figure.legend(loc="outside lower center", ncols=len(starts))
    return figure


def sinusoidal_dot(starts: Series) -> Figure:
    title = "The product of two sinusoidal rows depends only on the offset, d = 128"
    return from_three_starts(starts, title, "PE(p) · PE(p + n)")


def rope_score(starts: Series) -> Figure:
    title = "RoPE's score for one random q and k depends only on the offset, d = 64"
    return from_three_starts(starts, title, "score of q at p, k at p + n")


def wavelengths(scalings: Series) -> Figure:
    figure = canvas("Wavelengths under each scaling: d = 128, trained length 4,096, factor 8", 4)
    lengths, stretch = figure.subplots(1, 2)
    for (name, values), colour in zip(scalings.items(), [GREY, *COLOURS], strict=False):
        lengths.semilogy(values, color=colour, label=name)
        stretch.semilogy(np.divide(values, scalings["none"]), color=colour)
    lengths.set(xlabel="pair", ylabel="wavelength, in positions")
    stretch.set(xlabel="pair", ylabel="wavelength over the unscaled one")
    stretch.set_yticks([1, 2, 4, 8, 16], ["1", "2", "4", "8", "16"])
    stretch.minorticks_off()
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def decay(series: Series) -> Figure:
    figure = canvas("RoPE's score against distance, d = 64", 3.6)
    distance, bound = series.pop("distance"), series.pop("roformer_bound")
    scores, bounds = figure.subplots(1, 2, sharex=True, width_ratios=[3, 2])
    for (name, values), width in zip(series.items(), [2.0, 3.0, 1.0], strict=True):
        scores.plot(distance, values, linewidth=width, label=name)
    bounds.plot(distance, bound, color=GREY)
    scores.set(title="Gaussian q and k", ylabel="mean |score|")
    bounds.set(title="RoFormer's relative upper bound")
    scores.legend()
    ticks = [0, 1, 4, 16, 64, 256, 1024, 4096]
    for axes in (scores, bounds):
        axes.set_xscale("symlog", linthresh=1, linscale=0.3)
        axes.set_xticks(ticks, map(str, ticks), fontsize="small")
        axes.minorticks_off()
        axes.set(xlabel="distance", xlim=(0, distance[-1]), ylim=(0, None))

    print(f"{'distance':20}", *(f"{tick:6}" for tick in ticks))
    for name, values in (series | {"roformer_bound": bound}).items():
        print(f"{name:20}", *(f"{values[distance.index(tick)]:6.2f}" for tick in ticks))
    return figure


def grid(images: Series) -> Figure:
    figure = canvas("Two axes on a grid of 24 x 24 patches, d = 64")
    panels = figure.subplots(1, len(images), sharey=True)
    for axes, (name, values) in zip(panels, images.items(), strict=True):
        square = np.reshape(values, (math.isqrt(len(values)), -1))
        image = axes.imshow(square, cmap="RdBu_r", vmin=-1, vmax=1, interpolation="none")
        axes.set(title=name.replace(": ", ":\n"), xlabel="column")
    panels[0].set(ylabel="row")
    figure.colorbar(image, ax=panels, ticks=[-1, 0, 1], shrink=0.8)
    return figure


PICTURES: dict[str, Callable[[Series], Figure]] = {
    "sinusoidal-table": sinusoidal_table,
    "waves": waves,
    "clock-hands": clock_hands,
    "sinusoidal-dot": sinusoidal_dot,
    "rope-score": rope_score,
    "wavelengths": wavelengths,
    "decay": decay,
    "grid": grid,
}


def save_with_palette(figure: Figure, path: Path) -> None:
    full_colour = io.BytesIO()
    figure.savefig(full_colour, format="png")
    image = Image.open(full_colour).convert("RGB")
    image.quantize(128, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


def main() -> None:
    numbers: dict[str, Series] = defaultdict(dict)
    for line in sys.stdin:
        picture, series, values = line.split("\t")
        numbers[picture][series] = [float(value) for value in values.split()]

    mpl.rcParams.update(STYLE)
    folder = Path(sys.argv[1])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, draw in PICTURES.items():
            save_with_palette(draw(numbers[name]), folder / f"{name}.png")
    except OSError as error:
        sys.exit(f"cannot write the pictures: {error}")
    print(f"drew {len(PICTURES)} pictures in {folder}")


if __name__ == "__main__":
    main()
