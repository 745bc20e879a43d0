"""The loss and the validation scores of a run, as a table and a picture."""

import csv
from pathlib import Path

from matplotlib.figure import Figure

from waveformer_ros.files import staged

AXES = ("steps", "seconds", "cpu_seconds")


def write_curves(folder: Path, rows: list[dict[str, float]]) -> None:
    names = list(dict.fromkeys(name for row in rows for name in row))
    with staged(folder / "curves.csv") as scratch, scratch.open("w", newline="") as file:
        writer = csv.DictWriter(file, names)
        writer.writeheader()
        writer.writerows(rows)

    scores = [name for name in names if name not in AXES]
    figure = Figure(figsize=(3.2 * len(scores), 3), layout="constrained")
    for name, axes in zip(scores, figure.subplots(1, len(scores), squeeze=False)[0], strict=True):
        axes.plot([row["steps"] for row in rows], [row.get(name, float("nan")) for row in rows], ".-")
        axes.set(title=name, xlabel="steps")
        axes.grid(alpha=0.3)
    with staged(folder / "curves.png") as scratch:
        figure.savefig(scratch, dpi=100)
