"""What fills a carton round its items, as thin layers that echo once.

Paper and films reflect a few per cent of the power, so they cast no shadow. Items hide what lies under them.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import ndimage

from waveformer_ros.simulation.materials import Laminate
from waveformer_ros.simulation.scatterers import PITCH, SPECKLE, Layer, gentle
from waveformer_ros.simulation.scenes import Rng, log_uniform

Packer = Callable[[np.ndarray, np.ndarray, float, float, Rng], Iterator[Layer]]
"""From (X, Y, 2) places in the carton, the items' heights there (0 where there is none), the headroom and the
wavelength, to layers. Heights are over the carton's floor."""


def _hills(shape: tuple[int, ...], width: float, rng: Rng) -> np.ndarray:
    """A smooth random field of about unit RMS, whose hills are `width` across."""
    knots = rng.normal(size=(np.array(shape) * PITCH / width).astype(int) + 3)
    return ndimage.zoom(knots, width / PITCH, order=2)[: shape[0], : shape[1]]


def _film(rng: Rng, wavelength: float) -> complex:
    return Laminate(wall=1.5, thickness=rng.uniform(2e-5, 6e-5)).reflection(wavelength)


def _paper(places: np.ndarray, items: np.ndarray, headroom: float, wavelength: float, rng: Rng) -> Iterator[Layer]:
    """Crumpled sheets: flat facets between creases, in wads."""
    paper = Laminate(wall=1.6 + 0.05j, thickness=rng.uniform(6e-5, 1.4e-4)).reflection(wavelength)
    for _ in range(rng.integers(2, 5)):
        facet = log_uniform(rng, 0.012, 0.04)
        creases = sum(np.abs(_hills(items.shape, facet * scale, rng)) * facet * scale for scale in (1, 2.5))
        heights = rng.uniform(0.1, 0.95) * headroom + rng.uniform(0.08, 0.25) * (creases - np.mean(creases))
        yield heights, paper * gentle(heights) * (_hills(items.shape, 0.08, rng) + rng.uniform(0, 1.5)).clip(0, 1)


def _bubbles(places: np.ndarray, items: np.ndarray, headroom: float, wavelength: float, rng: Rng) -> Iterator[Layer]:
    """Turns of bubble wrap, draped over the items. Each is a flat film and a hexagonal lattice of domes."""
    film, pitch = _film(rng, wavelength), 0.011 if rng.random() < 0.75 else 0.028
    coarse = ndimage.gaussian_filter(ndimage.maximum_filter(items, 15), rng.uniform(4, 10))
    drape = np.maximum(coarse, items + PITCH)
    for turn in range(rng.integers(1, 4)):
        headings = rng.uniform(0, np.pi) + np.arange(3) * 2 * np.pi / 3
        waves = 4 * np.pi / (np.sqrt(3) * pitch) * np.array([np.cos(headings), np.sin(headings)])
        domes = np.sqrt((np.cos(places @ waves).mean(-1) + 0.2).clip(0) / 1.2)
        backing = drape + 0.4 * pitch * turn + 0.001 * (1 + _hills(items.shape, 0.04, rng))
        for heights in (backing, backing + 0.35 * pitch * domes):
            yield heights, film * gentle(heights)


def _pillows(places: np.ndarray, items: np.ndarray, headroom: float, wavelength: float, rng: Rng) -> Iterator[Layer]:
    """Strings of air pillows under the lid, and further down where there is room."""
    film, size = _film(rng, wavelength), rng.permutation([rng.uniform(0.08, 0.13), rng.uniform(0.15, 0.22)])
    half = min(rng.uniform(0.018, 0.03), headroom / 2)
    for middle in np.arange(headroom - half, half / 2, -2 * half)[:2]:
        cell = 2 * ((places / size + rng.random(2)) % 1) - 1
        swell = half * np.sqrt((1 - cell**2).prod(-1))
        for side in (1, -1):
            heights = middle + side * swell + 0.0004 * _hills(items.shape, 0.015, rng)
            yield heights, film * gentle(heights)


def _foam(places: np.ndarray, items: np.ndarray, headroom: float, wavelength: float, rng: Rng) -> Iterator[Layer]:
    """An insert that is cut out round the items, perhaps a slab over them, and the speckle of its beads."""
    face = Laminate(rng.uniform(1.02, 1.08)).reflection(wavelength)
    cut_out = ndimage.maximum_filter(items, int(rng.integers(3, 15))) > 0
    level = rng.uniform(0.4, 1) * (items.max() or headroom)
    yield np.full(items.shape, level), face * ~cut_out
    if rng.random() < 0.5:
        yield np.full(items.shape, rng.uniform(items.max(), max(headroom, items.max()))), np.full(items.shape, face)
    beads = SPECKLE * log_uniform(rng, 0.1, 0.7) * face * (rng.normal(size=(*items.shape, 2)) @ [1, 1j])
    yield level * rng.random(items.shape), beads * ~cut_out


PACKINGS: dict[str, Packer] = {"paper": _paper, "bubble wrap": _bubbles, "air pillows": _pillows, "foam": _foam}
