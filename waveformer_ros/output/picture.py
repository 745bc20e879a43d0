"""One picture of a reconstruction: the scene, the radar's image, the measured surface and the completed shape."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize, to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from waveformer_ros.files import staged
from waveformer_ros.grasping.gripper import Grasp
from waveformer_ros.output.appearance import (
    FLOOR_DB,
    best_grasps,
    decibels,
    jaw_outline,
    label_position,
    on_faces,
    thinned_path,
)
from waveformer_ros.output.colours import CARDBOARD, ERROR_RANGE, ERROR_SCALE, INFERRED, INK, MEASURED, error_rgb
from waveformer_ros.output.meshes import panel_sides
from waveformer_ros.results import Proposal, Reconstruction, Shape

_LIGHT = np.array([-0.40, 0.55, 0.73])  # in the camera's frame: from over the left shoulder


def write_picture(path: Path | str, reconstruction: Reconstruction, grasps: Sequence[Grasp] = ()) -> None:
    """Write the picture in the format of the path's suffix. It shows the first of each object's `grasps`.

    Parts that the reconstruction lacks, such as the SAR image, are left out.
    """
    figure = draw(reconstruction, grasps)
    with staged(Path(path)) as scratch:
        figure.savefig(scratch)


def draw(reconstruction: Reconstruction, grasps: Sequence[Grasp] = ()) -> Figure:
    shapes, proposal = reconstruction.objects, reconstruction.proposal
    columns = [("scene", "scene")]
    columns += [("top", "side")] if proposal.image else []
    columns += [("measured", "completed"), ("above", "below")] if shapes else []
    widths = [1.45] + [1.0] * (len(columns) - 1)
    figure = Figure(figsize=(3.2 * sum(widths), 6.2), dpi=130, layout="constrained")
    axes = figure.subplot_mosaic([list(row) for row in zip(*columns, strict=True)], width_ratios=widths)

    shares = [on_faces(shape) for shape in shapes]
    by_origin = [np.outer(seen, to_rgb(MEASURED)) + np.outer(1 - seen, to_rgb(INFERRED)) for _, seen in shares]
    above, below = _camera(-62, 32), _camera(-62, -32)
    _scene(axes["scene"], proposal, shapes, by_origin)
    if proposal.image:
        _image(axes["top"], axes["side"], proposal)
    if shapes:
        by_error = [error_rgb(error) / 255 for error, _ in shares]
        _measured(axes["measured"], above, shapes)
        _solids(axes["completed"], above, shapes, by_origin)
        _solids(axes["above"], above, shapes, by_error)
        _solids(axes["below"], below, shapes, by_error)
        vertices = np.concatenate([shape.vertices for shape in shapes])
        jaws = {number: jaw_outline(grasp) for number, grasp in best_grasps(grasps).items()}
        for number, outline in jaws.items():
            _jaws(axes["completed"], outline @ above, shapes[number].points @ above)
        _numbers(axes["completed"], above, shapes)
        with_jaws = np.concatenate([vertices, *jaws.values()]) @ above
        _frame(axes["measured"], "Measured surface", with_jaws)
        _frame(axes["completed"], "Completed shape", with_jaws)
        _frame(axes["above"], "Error bound, from above", vertices @ above)
        _frame(axes["below"], "Error bound, from below", vertices @ below)
        keys: list[Artist] = [Patch(color=MEASURED, label="measured"), Patch(color=INFERRED, label="inferred")]
        keys += [Line2D([], [], color=INK, linewidth=2.5, label="best grasp")] if jaws else []
        legend = axes["completed"].legend(
            handles=keys, ncols=2, loc="upper center", bbox_to_anchor=(0.5, 0), frameon=False
        )
        legend.set_in_layout(False)  # it shares the margin of the colour bars
        scale = ScalarMappable(Normalize(0, 1000 * ERROR_RANGE), LinearSegmentedColormap.from_list("", ERROR_SCALE))
        _colour_bar(axes["below"], scale, "mm, for 90% of points")
    return figure


def _camera(azimuth: float, elevation: float) -> np.ndarray:
    """Columns point right, up and towards a viewer at these angles in degrees."""
    a, e = np.radians([azimuth, elevation])
    right, towards = [-np.sin(a), np.cos(a), 0], [np.cos(a) * np.cos(e), np.sin(a) * np.cos(e), np.sin(e)]
    return np.column_stack([right, np.cross(towards, right), towards])


def _card(axes: Axes, title: str, background: str | tuple[float, float, float, float]) -> None:
    axes.set_aspect("equal", adjustable="datalim")
    axes.set(xticks=[], yticks=[], facecolor=background)
    axes.spines[:].set_visible(False)
    axes.set_title(title, fontsize=12, color=INK, fontweight="bold")


def _frame(axes: Axes, title: str, seen: np.ndarray) -> None:
    """Fit the axes round these points of the camera's frame."""
    axes.update_datalim(seen[:, :2])
    axes.margins(0.07)
    _card(axes, title, "#f6f7f9")


def _colour_bar(axes: Axes, scale: ScalarMappable, label: str) -> None:
    bar = axes.figure.colorbar(scale, ax=axes, location="bottom", shrink=0.8, aspect=24)
    bar.set_label(label, color=INK, fontsize=10)
    bar.ax.tick_params(labelsize=9, colors=INK, length=2)
    bar.ax.set_frame_on(False)


def _lit(colours: np.ndarray, normals: np.ndarray) -> np.ndarray:
    return colours * (0.55 + 0.45 * np.clip(normals @ _LIGHT, 0, 1))[:, None]


def _solids(axes: Axes, camera: np.ndarray, shapes: Sequence[Shape], colours: Sequence[np.ndarray]) -> None:
    """Paint the faces that look at the camera, from back to front. `colours` are per face."""
    corners = np.concatenate([(shape.vertices @ camera)[shape.faces] for shape in shapes])
    paint = np.concatenate(colours)
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    order = np.argsort(corners[..., 2].mean(1))
    order = order[normals[order, 2] > 0]
    paint = _lit(paint[order], normals[order] / np.linalg.norm(normals[order], axis=1, keepdims=True)).clip(0, 1)
    axes.add_collection(
        PolyCollection([*corners[order, :, :2]], facecolors=paint, edgecolors=paint, linewidths=0.35, rasterized=True)
    )


def _jaws(axes: Axes, outline: np.ndarray, surface: np.ndarray) -> None:
    """Draw a gripper's outline, faintly where the surface hides it. Both are in the camera's frame."""
    line = np.linspace(outline[:-1], outline[1:], 20, axis=1).reshape(-1, 3)
    aside = np.linalg.norm(line[1:, None, :2] - surface[:, :2], axis=2)
    hidden = ((aside < 0.002) & (surface[:, 2] > line[1:, None, 2] + 0.002)).any(1)
    pieces = np.stack([line[:-1, :2], line[1:, :2]], axis=1)
    axes.add_collection(LineCollection([*pieces[hidden]], color=INK, alpha=0.25, linewidths=2.5))
    axes.add_collection(LineCollection([*pieces[~hidden]], color=INK, linewidths=2.5, capstyle="round"))


def _numbers(axes: Axes, camera: np.ndarray, shapes: Sequence[Shape]) -> None:
    badge = {"boxstyle": "circle,pad=0.25", "facecolor": "white", "edgecolor": INK}
    for number, shape in enumerate(shapes):
        x, y, _ = label_position(shape) @ camera
        axes.text(x, y, str(number), color=INK, fontsize=9, ha="center", va="center", bbox=badge, zorder=5)


def _measured(axes: Axes, camera: np.ndarray, shapes: Sequence[Shape]) -> None:
    """The measured points, before a faint silhouette of the rest."""
    silhouette = np.concatenate([(shape.vertices @ camera[:, :2])[shape.faces] for shape in shapes])
    axes.add_collection(PolyCollection([*silhouette], color="#e3e6eb", linewidths=0.35, rasterized=True))
    points = np.concatenate([shape.points[shape.measured] for shape in shapes]) @ camera
    normals = np.concatenate([shape.normals[shape.measured] for shape in shapes]) @ camera
    order = np.argsort(points[:, 2])
    paint = _lit(np.array(to_rgb(MEASURED)), normals[order])
    axes.scatter(points[order, 0], points[order, 1], s=4, c=paint, linewidths=0, rasterized=True)


def _scene(axes: Axes, proposal: Proposal, shapes: Sequence[Shape], colours: Sequence[np.ndarray]) -> None:
    camera = _camera(-62, 20)
    extent = [shape.vertices @ camera for shape in shapes] or [proposal.view.origin[None] @ camera]
    for panel in proposal.panels:
        corners = panel_sides(panel)[-1] @ camera
        behind = panel.rotation[:, 2] @ camera[:, 2] > 0
        face = (CARDBOARD, 0.42 if panel.name == "floor" else 0.24 if behind else 0.08)
        axes.fill(*corners.T[:2], facecolor=face, edgecolor=CARDBOARD, linewidth=1, zorder=0 if behind else 2)
        extent.append(corners)
    if shapes:
        _solids(axes, camera, shapes, colours)
        _numbers(axes, camera, shapes)
    if proposal.path is not None:
        path = thinned_path(proposal.path) @ camera
        axes.plot(*path.T[:2], color="#5b6bbf", linewidth=0.3, alpha=0.8)
        extent.append(path)
    found = {0: "Nothing found", 1: "One object"}.get(len(shapes), f"{len(shapes)} objects")
    _frame(axes, found + (" under the radar's path" if proposal.path is not None else ""), np.concatenate(extent))


def _image(top: Axes, side: Axes, proposal: Proposal) -> None:
    """The brightest voxel along each line of sight, in the scan frame."""
    image = proposal.image
    assert image is not None
    levels = decibels(image)
    for axes, title, level, upright in (
        (top, "Radar image, x-y", levels.max(2), image.y),
        (side, "Radar image, x-z", levels.max(1), image.z),
    ):
        extent = (image.x[0], image.x[-1], upright[0], upright[-1])
        shown = axes.imshow(
            level.T, origin="lower", extent=extent, cmap="magma", vmin=FLOOR_DB, vmax=0, interpolation="bicubic"
        )
        _card(axes, title, shown.cmap(0))
        axes.add_artist(AnchoredSizeBar(axes.transData, 0.05, "50 mm", "lower left", 0.5, color="white", frameon=False))
    _colour_bar(side, shown, "dB")
