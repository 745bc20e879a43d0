"""The paper's third phase: one candidate for each object."""

from collections.abc import Sequence

import numpy as np

from waveformer_ros.results import Candidate, Choice, Proposal, Reconstruction
from waveformer_ros.selection.entropy import local_entropy

TRUSTED_RATIO = 0.6


def select(proposal: Proposal, entropy: bool = True) -> Reconstruction:
    """Choose by signal match or, where the best match is uncertain and `entropy` allows, by local entropy."""
    return Reconstruction(proposal, tuple(choose(candidates, entropy) for candidates in proposal.candidates))


def choose(candidates: Sequence[Candidate], entropy: bool = True) -> Choice:
    if len(candidates) == 1:
        return Choice(0, "the only candidate")
    best = int(np.argmax([candidate.match for candidate in candidates]))
    ratio = candidates[best].ratio
    if ratio >= TRUSTED_RATIO or not entropy:
        return Choice(best, f"the best signal match of {len(candidates)} (uncertainty ratio {ratio:.2f})")
    entropies = [local_entropy(candidate.shape.points) for candidate in candidates]
    return Choice(
        int(np.argmin(entropies)),
        f"the lowest local entropy of {len(candidates)} ({min(entropies):.3f}), "
        f"as the best match's uncertainty ratio of {ratio:.2f} is under {TRUSTED_RATIO}",
    )
