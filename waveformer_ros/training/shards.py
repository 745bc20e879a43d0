"""Examples on disk, a hundred scenes a file, so that making them can be shared out, stopped and resumed."""

import multiprocessing
import os
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import torch
from tqdm import tqdm

from waveformer_ros.files import staged
from waveformer_ros.simulation.bodies import Library
from waveformer_ros.training.examples import example

SCENES = 100
_library = cache(Library)


def make_shard(path: Path, files: tuple[Path, ...], seed: tuple[int, ...], count: int, keep_bodies: bool) -> None:
    torch.set_num_threads(1)
    examples = [made for number in range(count) if (made := example(_library(files), (*seed, number)))]
    with staged(path) as scratch:
        torch.save([made if keep_bodies else made | {"bodies": []} for made in examples], scratch)


def examples(work: Path, files: Sequence[Path], scenes: int, seed: int, held_out: bool) -> list[dict]:
    """Make what is missing of `scenes` scenes, and load them. Held-out ones keep their true meshes."""
    counts = [min(SCENES, scenes - start) for start in range(0, scenes, SCENES)]
    name = "held-out" if held_out else "train"
    paths = [work / f"{name}-{seed}-{number}-{count}.pt" for number, count in enumerate(counts)]
    if missing := [number for number, path in enumerate(paths) if not path.exists()]:
        workers = min(len(missing), len(os.sched_getaffinity(0)))
        with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
            jobs = [(paths[n], tuple(files), (seed, held_out, n), counts[n], held_out) for n in missing]
            done = pool.map(make_shard, *zip(*jobs, strict=True))
            list(tqdm(done, f"simulating {name} scenes", len(jobs), unit_scale=SCENES, unit="scene", disable=None))
    return [made for path in paths for made in torch.load(path, weights_only=True, mmap=True)]
