"""Draws the speed and error charts from the Markdown tables that bench/run prints."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt

Row = dict[str, str]

COLOURS = {
    "posenc": "#0072b2",
    "onnxruntime": "#e69f00",
    "ggml": "#009e73",
    "transformers": "#cc79a7",
}


def read_table(report: str, title: str) -> list[Row]:
    """Returns the rows of the table whose heading starts with `title`."""
    section = report.split(f"### {title}")[1].split("###")[0]
    header, _rule, *rows = (
        [cell.strip() for cell in line.strip("|").split("|")]
        for line in section.splitlines()
        if line.startswith("|")
    )
    return [dict(zip(header, row, strict=True)) for row in rows]


def draw_speed(report: str, path: Path) -> None:
    figure, panels = plt.subplots(2, 2, figsize=(10, 6), sharey=True, layout="constrained")
    for panel_row, number_format in zip(panels, ("fp32", "fp16"), strict=True):
        for panel, pairing in zip(panel_row, ("halves", "interleaved"), strict=True):
            rows = [row for row in read_table(report, number_format) if row["Pairing"] == pairing]
            for slot, name in enumerate(("posenc", "onnxruntime", "ggml")):
                speeds = [float(r["GB/s"]) * float(r["posenc"]) / float(r[name]) for r in rows]
                places = [index + 0.27 * (slot - 1) for index in range(len(rows))]
                panel.bar(places, speeds, 0.27, label=name, color=COLOURS[name])
            panel.set_xticks(range(len(rows)), [row["Shape"] for row in rows])
            panel.set_title(f"{number_format}, {pairing}")
        panel_row[0].set_ylabel("GB/s rotated")
    panels[0][1].legend()
    figure.supxlabel("tokens x heads, head_dim 128, one thread")
    figure.savefig(path, dpi=90)


def draw_error(report: str, path: Path) -> None:
    rows = read_table(report, "Largest error")
    positions = [int(row["Position"]) for row in rows]
    figure, panels = plt.subplots(1, 2, figsize=(10, 3.8), sharey=True, layout="constrained")
    titles = {"error": "Largest error of an output", "drift": "Largest drift of a score"}
    for panel, (measure, title) in zip(panels, titles.items(), strict=True):
        for name in ("ggml", "transformers", "posenc"):
            values = [float(row[f"{name} {measure}"]) for row in rows]
            panel.loglog(positions, values, "o-", label=name, color=COLOURS[name])
        panel.set(title=title, xlabel="position")
        panel.grid(alpha=0.3)
    panels[0].legend()
    figure.savefig(path, dpi=90)


def main() -> None:
    report = Path(sys.argv[1]).read_text()
    folder = Path(sys.argv[2])
    draw_speed(report, folder / "speed.png")
    draw_error(report, folder / "error.png")


if __name__ == "__main__":
    main()
