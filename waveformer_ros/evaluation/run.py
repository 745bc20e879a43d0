"""Runs the methods on one trial, and makes a record of scores for each method and each true object."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from waveformer_ros.errors import InputError
from waveformer_ros.evaluation import grasps
from waveformer_ros.evaluation.methods import Methods
from waveformer_ros.evaluation.metrics import aligned, distances, score, true_points
from waveformer_ros.evaluation.registration import register
from waveformer_ros.evaluation.trials import Trial, Truth
from waveformer_ros.grasping.grasps import plan_grasps
from waveformer_ros.pipeline import observe
from waveformer_ros.results import Panel, Reconstruction
from waveformer_ros.sar.range_gate import GatedScan

Record = dict[str, Any]


def run_trial(
    trial: Trial, rows: Sequence[str], weights: dict[str, Path], with_grasps: bool
) -> tuple[list[Record], dict[str, np.ndarray]]:
    """The records, and each row's cloud beside the true one."""
    capture, truth = trial.make()
    truths = [true_points(body) for body in truth.bodies]
    records, pictures = [], {"truth": np.vstack([np.empty((0, 3)), *truths])}
    try:
        methods, unfit = Methods(observe(GatedScan.of(capture)), weights, truth.support), ""
    except InputError as error:
        methods, unfit = None, str(error)
    for row in rows:
        if row.endswith("+support") and not truth.in_place:
            continue
        try:
            clouds, refusal = methods.clouds(row) if methods else [], unfit
        except InputError as error:
            clouds, refusal = [], str(error)
        if clouds and not truth.in_place:
            pose = register(truth.bodies[0], np.vstack(clouds))
            clouds = [pose.returned(cloud) for cloud in clouds]
        pictures[row] = np.vstack([np.empty((0, 3)), *clouds])
        common = {"suite": trial.suite, "scene": trial.name, "row": row, "objects": len(truths), "found": len(clouds)}
        if row == "ours" and methods and clouds and truths and truth.in_place:
            common |= _bounds(methods.ours(row), truth)
        if row == "ours" and with_grasps and truth.in_place and len(truths) == 1 and grasps.fits(truth.bodies[0]):
            common |= _grasps(methods.ours(row) if methods and clouds else None, truth)
        matched = _matched(clouds, truths)
        for body, material, points, cloud in zip(truth.bodies, truth.materials, truths, matched, strict=True):
            scores = asdict(score(cloud, points))
            scores["aligned_f5"] = score(aligned(cloud, points), points).f5 if truth.in_place else scores["f5"]
            records.append(common | {"object": body.name, "material": material} | scores | {"refusal": refusal})
        if not truths:
            records.append(common | {"refusal": refusal})
    return records, pictures


def _matched(clouds: list[np.ndarray], truths: list[np.ndarray]) -> list[np.ndarray]:
    """Assign clouds to true objects. A single object gets all the points, and several are matched by centroid."""
    matched = [np.empty((0, 3))] * len(truths)
    if len(truths) == 1:
        return [np.vstack(matched + clouds)]
    if clouds and truths:
        apart = [[np.linalg.norm(cloud.mean(0) - truth.mean(0)) for cloud in clouds] for truth in truths]
        for truth, cloud in zip(*linear_sum_assignment(apart), strict=True):
            matched[truth] = clouds[cloud]
    return matched


def _bounds(reconstruction: Reconstruction, truth: Truth) -> Record:
    points, error, measured = (
        np.concatenate([getattr(shape, name)[::4] for shape in reconstruction.objects])
        for name in ("points", "error", "measured")
    )
    within = distances(points, np.vstack([true_points(body, 50_000) for body in truth.bodies])) <= error
    record = {"covered": within.mean(), "measured": measured.mean()}
    for name, part in (("measured", measured), ("inferred", ~measured)):
        if part.any():
            record |= {f"covered_{name}": within[part].mean(), f"bound_{name}": np.median(error[part])}
    return record


def _grasps(reconstruction: Reconstruction | None, truth: Truth) -> Record:
    def fault(basis: Reconstruction | None) -> str:
        planned = plan_grasps(basis) if basis else ()
        return (grasps.fault(planned[0], truth.bodies, _true_walls(truth)) or "") if planned else "none planned"

    faults = fault(reconstruction), fault(reconstruction and grasps.visible_only(reconstruction))
    return {"grasp": not faults[0], "grasp_fault": faults[0], "grasp_visible": not faults[1]}


def _true_walls(truth: Truth) -> list[Panel]:
    """The carton's walls, and a floor that leans as the true one does."""
    scene = truth.scene
    if not scene or not scene.floor or scene.floor.height != scene.support:
        return []
    lowest = min((body.vertices[body.vertices[:, 2].argmin()] for body in truth.bodies), key=lambda vertex: vertex[2])
    up = np.r_[-np.array(scene.floor.slope), 1]
    along = np.array([1, 0, scene.floor.slope[0]])
    axes = np.c_[along, np.cross(up, along), up]
    centre = np.r_[lowest[:2], scene.floor.surface(lowest[:1], lowest[1:2])[0] - 0.002]
    found = [Panel("floor", centre, axes / np.linalg.norm(axes, axis=0), np.array([2, 2, 0.004]))]
    if carton := scene.carton:
        for side in range(4):
            angle = carton.heading + side * np.pi / 2
            out = np.array([np.cos(angle), np.sin(angle), 0])
            centre = np.r_[carton.centre, (carton.rim + scene.support) / 2] + out * carton.size[side % 2] / 2
            size = np.array([carton.size[1 - side % 2], carton.rim - scene.support, 0.004])
            found.append(Panel(f"wall_{side}", centre, np.c_[np.cross([0, 0, 1], -out), [0, 0, 1], -out], size))
    return found
