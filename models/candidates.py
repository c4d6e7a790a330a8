"""Groups the finder's marks into connected candidates."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from models.preprocessing import STRIP_MARGIN, grow
from models.scan import Array

_SMALLEST_AREA = 12


@dataclass(frozen=True, eq=False)
class Candidate:
    """A candidate's outline on consecutive canvases, beginning with canvas `first`."""

    first: int
    outlines: Array
    mass: float


def group(probability: Array, cranium: Array, threshold: float) -> list[Candidate]:
    """Connected regions above `threshold` that reach into the skull, the weightiest first.

    A tumour may grow through the skull base, so the cranium selects regions and never trims them.
    """
    marked = np.flatnonzero(probability.max((1, 2)) > threshold)
    if not len(marked):
        return []
    first, span = int(marked[0]), slice(marked[0], marked[-1] + 1)
    probability, cranium = probability[span], cranium[span]
    labels, _ = ndimage.label(probability > threshold)
    found = []
    for label, (depth, *_) in enumerate(ndimage.find_objects(labels), 1):
        region, values = labels[depth] == label, probability[depth]
        if not any(
            (grow(skull, STRIP_MARGIN) & part).any()
            for skull, part in zip(cranium[depth], region, strict=True)
        ):
            continue
        core = region & (values > 0.5)
        outlines = core if core.sum((1, 2)).max() >= _SMALLEST_AREA else region
        if outlines.sum((1, 2)).max() >= _SMALLEST_AREA:
            mass = float(np.sum(values[region] ** 2))
            found.append(Candidate(first + depth.start, outlines, mass))
    return sorted(found, key=lambda candidate: -candidate.mass)
