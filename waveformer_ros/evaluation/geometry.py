"""A baseline without a network. It extends the visible surface to the outline and mirrors it for the underside."""

import numpy as np
from scipy import ndimage

from waveformer_ros.completion.features import PIXEL, FeatureMaps
from waveformer_ros.completion.solid import between

EDGE = 3 - 9 / 20
"""With no shadow, the outline is where the echo is 9 dB down, which scores best on held-out objects."""


def geometric_cloud(features: FeatureMaps) -> np.ndarray:
    strength, heights, support = features.map("broad_strength"), features.heights("height"), features.heights("support")
    if on_floor := features.map("floor_seen").any():
        lit = (np.abs(features.heights("broad_height") - support) < 0.005) & (
            np.abs(strength - np.median(strength)) < 0.25
        )
        outline = ~lit
    else:
        outline = strength > np.maximum(EDGE, features.map("noise") + 0.3)
    labels, _ = ndimage.label(ndimage.binary_erosion(ndimage.binary_fill_holes(ndimage.binary_closing(outline))))
    visible = features.trusted & (strength > strength[labels > 0].max(initial=0) - 0.6) & (labels > 0)
    if not visible.any():
        return np.empty((0, 3))
    outline = labels == np.bincount(labels[visible]).argmax()
    visible &= outline
    inside = PIXEL * (ndimage.distance_transform_edt(outline) - ndimage.distance_transform_edt(~outline))
    inside -= np.sign(inside) * PIXEL / 2
    past, nearest = ndimage.distance_transform_edt(~visible, return_indices=True)
    top = ndimage.median_filter(heights[tuple(nearest)], 3)
    summit = np.quantile(top[visible], 0.9)
    ground = support if on_floor or features.map("support_given").any() else summit - min(2 * inside.max(), 0.06)
    middle = np.minimum((summit + ground) / 2, top)
    # Past the visible surface the top falls along a quarter ellipse, the further the wider the unseen rim is.
    rim = PIXEL * past + np.maximum(inside, 0) + 1e-6
    top = top - np.minimum(top - middle, rim) * (1 - np.sqrt(1 - (PIXEL * past / rim) ** 2))
    bottom = np.minimum(np.maximum(ground, 2 * middle - top), top)
    return between(inside, top, bottom, features.x, features.y).sample(12_288)[0]
