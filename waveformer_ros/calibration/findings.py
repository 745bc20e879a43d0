"""What calibration found, in numbers for the checks and in words for the user."""

from dataclasses import dataclass

NOTABLE_DROOP = 3.0
"""Decibels. A scene's own echoes can tilt the band by less."""
NOTABLE_LENGTH = 5e-5
"""Metres RMS: a tenth of a radian on a steep wave."""


@dataclass(frozen=True)
class Findings:
    """Lengths are metres."""

    leakage: float | None = None  # its range, where there is any, under the stated path bias
    fixed_echoes: tuple[float, ...] = ()  # the ranges of the others that travel with the radar
    multiples: float = 0.0  # the amplitude of a cover's second bounce, over its first
    droop: float = 0.0  # decibels
    dead_receivers: tuple[int, ...] = ()
    reversed_receivers: bool = False
    heights: float = 0.0  # RMS error of the frames
    slides: float = 0.0  # RMS error of the rows, along themselves
    delay: float = 0.0  # seconds by which the stamps were late, or frames where there are none
    row_step: float = 0.0  # as stated, where the path has rows
    across: float = 0.0  # the direction across them, as an angle from x
    row_step_known: bool = False  # whether the receivers have measured it
    row_scale: float = 1.0  # the true step over that
    step_doubt: float = 0.0  # the share by which they only just dispute it, where no edge has settled it
    row_drift: float = 0.0  # how far a wrong step may have moved the result, where no row is known to be right
    bias_change: float = 0.0  # added to the stated path bias
    range_doubt: float = 0.0  # by which ranges seem to be too long, where no edge has settled it

    def corrections(self) -> tuple[str, ...]:
        said = (
            *((True, f"an echo {distance:.2f} m away travels with the radar") for distance in self.fixed_echoes),
            (
                self.multiples,
                f"the cover's echo bounces off the radar, and returns at {self.multiples:.0%} of its amplitude",
            ),
            (abs(self.droop) > NOTABLE_DROOP, f"the frequency response changes by {-self.droop:.0f} dB over the sweep"),
            *((True, f"receiver {number} hears nothing, and was left out") for number in self.dead_receivers),
            (
                self.reversed_receivers,
                "the receivers lie the other way round: turn the radar frame about its boresight",
            ),
            (self.heights > NOTABLE_LENGTH, f"the frames' heights are off by {1000 * self.heights:.2f} mm RMS"),
            (self.slides > NOTABLE_LENGTH, f"the rows are off along themselves by {1000 * self.slides:.2f} mm RMS"),
            (self.delay, f"the stamps are late by {self.delay:.3g} s (or frames, where the capture has no stamps)"),
            (
                abs(self.row_scale - 1) > 0.01,
                f"the row step is {1000 * self.row_step * self.row_scale:.2f} mm, not {1000 * self.row_step:.2f} mm",
            ),
            (
                self.bias_change,
                f"the path bias is {abs(self.bias_change):.3f} m too {'small' if self.bias_change > 0 else 'large'}",
            ),
        )
        return tuple(words for found, words in said if found)
