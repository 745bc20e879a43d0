"""The table of checks. A scan that fails one is refused under its cause, and a result keeps all that it passed."""

from typing import NamedTuple

from waveformer_ros.errors import InadequateScanError
from waveformer_ros.results import Check
from waveformer_ros.sar.grating_lobes import CLOSE
from waveformer_ros.scene.detection import POSSIBLE
from waveformer_ros.scene.reflector_search import CLEAR


class Rule(NamedTuple):
    limit: float
    least: bool  # whether the value must reach the limit, or stay within it
    cause: str  # with places for the value, the limit and the check's other facts
    fix: str


AT_LEAST, AT_MOST = True, False
_CLOSER = "Scan closer rows, with the receivers across them"
_STRAIGHTER = "Scan straighter or closer rows, with the receivers across them"
_SPARSE = "the scan is too sparse: its rows or frames are {value:.1f} wavelengths apart, and the limit is {limit}"
_UNEVEN = "the scan is too sparse in places: its uneven rows scatter {value:.0%} of an echo's energy, over {limit:.0%}"

RULES = {
    # The sweep
    "bandwidth_ghz": Rule(
        1.5, AT_LEAST, "the sweep spans {value:.2g} GHz, and heights need {limit}", "Use a steeper or longer chirp"
    ),
    "samples": Rule(8, AT_LEAST, "the sweep has {value:.0f} samples, and heights need {limit}", "Record more a chirp"),
    # Calibration
    "height_error_mm": Rule(
        1.5,
        AT_MOST,
        "the scan is out of focus: the frames' heights are off by {value:.1f} mm RMS, and autofocus follows {limit}",
        "Move more slowly, and check that the logged poses are smooth",
    ),
    "range_doubt_m": Rule(
        0.0,
        AT_MOST,
        "the path bias is wrong by about {twice:.2f} m, or else the row step is, and no edge in view settles it",
        "Give --path-bias, or find it with `waveformer calibrate`",
    ),
    "step_doubt": Rule(
        0.0,
        AT_MOST,
        "the row step may be wrong by {value:.0%}: the echoes only just dispute it, and no edge in view settles it",
        "Check the step. If it is right, scan again with a straight edge in view that runs along the rows",
    ),
    "row_drift_m": Rule(
        0.0,
        AT_MOST,
        "the row step is wrong: the echoes say {true:.2f} mm, and the poses {stated:.2f} mm, which may move the result "
        "by {value:.3f} m",
        "Correct the poses, or count them from a row that is known to be right",
    ),
    # Sampling
    "aperture_over_depth": Rule(
        0.35,
        AT_LEAST,
        "the scan is too small: {side:.3f} m across, and a volume {depth:.2f} m away needs {needed:.2f} m each way",
        "Scan a larger area, or from nearer",
    ),
    "cancellable_step": Rule(4.3, AT_MOST, _SPARSE, _CLOSER),
    "plain_step": Rule(2.4, AT_MOST, _SPARSE, _CLOSER),
    "cancellable_sidelobe_energy": Rule(0.5, AT_MOST, _UNEVEN, _STRAIGHTER),
    "lasting_sidelobe_energy": Rule(0.06, AT_MOST, _UNEVEN, _STRAIGHTER),
    "coverage": Rule(
        0.8,
        AT_LEAST,
        "the scan is too sparse: it covers {value:.0%} of its area, and needs {limit:.0%}",
        "Scan rows at most two wavelengths apart, with none missing",
    ),
    # Focus
    "outside_sidelobes": Rule(
        1.0,
        AT_MOST,
        "what echoes is nearer or further than the volume",
        "Give a deeper volume, and check the path bias",
    ),
    "depth_in_volume": Rule(
        0.0,
        AT_LEAST,
        "what echoes is nearer or further than the volume: its top is at z = {top:.3f} m in the scan frame",
        "Give a deeper volume, and check the path bias",
    ),
    "focused_share": Rule(
        0.5,
        AT_LEAST,
        "the scan is out of focus: {value:.0%} of the echoes' energy comes to a focus, and {limit:.0%} must",
        "Check that the poses are smooth, good to a millimetre and on the radar's clock, that the sweep and the path "
        "bias are right, and that nothing moved",
    ),
    "grating_lobe_ratio": Rule(
        0.7,
        AT_MOST,
        "the scan is too sparse: a grating lobe is so like its source that either may be the object",
        _CLOSER,
    ),
    # The answer
    "uncounted_objects": Rule(
        0,
        AT_MOST,
        f"the scan is too sparse to be sure of {{count}} objects: rows over {0.5 / CLOSE:.1f} wavelengths apart "
        "show only a single one",
        "Scan closer rows",
    ),
    "edge_clearance": Rule(
        1.0,
        AT_LEAST,
        "the scan is too small: something lies at its edge, where the path's errors can pass for an object",
        "Scan at least 0.1 m past the objects on every side, or give a volume that leaves the edge out",
    ),
    "explained_share": Rule(
        0.5,
        AT_LEAST,
        "the scan is out of focus, or holds something that is neither box nor object: the shapes account for "
        "{value:.0%} of the echoes, and must for {limit:.0%}",
        "Check the poses, or give a tighter volume",
    ),
    "floor_through_lid": Rule(
        CLEAR,
        AT_LEAST,
        "nothing shows through the lid, so it may be opaque, as foil is, and the box cannot be called empty",
        "Scan from another side, or with a floor that echoes within 1 m",
    ),
    "volume_seen": Rule(
        1.0,
        AT_LEAST,
        "the scan is too small to say that nothing is there: it passes over {value:.0%} of the volume",
        "Scan the rest, or give a smaller volume",
    ),
    "shapeless_contrast_db": Rule(
        24.8,
        AT_MOST,
        "something echoes near {place}, but has no shape that can be trusted",
        "It may be under a centimetre across, out of focus, or outside the volume",
    ),
    "object_probability": Rule(
        POSSIBLE,
        AT_MOST,
        "something may lie near {place}, but has no shape that can be trusted",
        "Scan from nearer or more slowly, or look in the box",
    ),
    "faintest_over_box": Rule(
        0.5,
        AT_MOST,
        "the scan is too noisy to say that nothing is there: an object that echoes half as strongly as the box "
        "would be missed",
        "Scan more slowly, or from nearer",
    ),
}


def check(name: str, value: float, **facts: object) -> Check:
    rule = RULES[name]
    if not (value >= rule.limit if rule.least else value <= rule.limit):
        raise InadequateScanError(f"{rule.cause.format(value=value, limit=rule.limit, **facts)}. {rule.fix}")
    return Check(name, float(value), float(rule.limit), rule.least, rule.fix)
