"""The stripper's and the finder's answers for canvases."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit, softmax

from models.bundle import FINDER, STRIPPER, Bundle
from models.canvas import SIZE, network_input, resize
from models.ct import inside_skull
from models.runtime import Device, open_session
from models.scan import Array


@dataclass(frozen=True, eq=False)
class Marks:
    """The finder's answer for one canvas: lesion probability per pixel, and coarse type logits."""

    probability: Array
    kinds: Array

    def strength(self, outline: Array) -> float:
        """How sure the finder is of the better half of an outline."""
        return float(np.percentile(self.probability[outline], 75))

    def vote(self, outline: Array) -> Array:
        """The finder's own probability of each class for an outline."""
        weights = resize(outline.astype(np.float32), *self.kinds.shape[1:]) + 1e-9
        types = softmax((self.kinds * weights).sum((1, 2)) / weights.sum())
        strength = self.strength(outline)
        return np.append(types * strength, 1 - strength)


class Stripper:
    def __init__(self, bundle: Bundle, device: Device) -> None:
        self._graph = bundle.manifest.stripper
        self._session = open_session(bundle, STRIPPER, device) if self._graph else None

    def strip(self, canvases: list[Array]) -> Array:
        """Each pixel's probability of lying inside the skull."""
        if not (self._graph and self._session):
            return np.array([inside_skull(canvas) for canvas in canvases], np.float32)
        logits, _ = self._session.map([network_input(c, self._graph.size) for c in canvases])
        return np.stack([resize(expit(logit[0]), SIZE, SIZE) for logit in logits])


class Finder:
    def __init__(self, bundle: Bundle, device: Device) -> None:
        assert bundle.manifest.finder is not None
        self._graph = bundle.manifest.finder
        self.session = open_session(bundle, FINDER, device)

    def glance(self, canvases: list[Array]) -> list[Marks]:
        return self._look(canvases, self._graph.glance or self._graph.size)

    def look(self, canvases: list[Array]) -> list[Marks]:
        return self._look(canvases, self._graph.size)

    def _look(self, canvases: list[Array], size: int) -> list[Marks]:
        return _marks(*self.session.map([network_input(canvas, size) for canvas in canvases]))

    def find(self, canvases: list[Array]) -> list[Marks]:
        """For lone slices, which have no neighbours: each is averaged with its mirror image."""
        inputs = [network_input(canvas, self._graph.size) for canvas in canvases]
        both = self.session.map([image for one in inputs for image in (one, one[..., ::-1])])
        return _marks(*((x[::2] + x[1::2, ..., ::-1]) / 2 for x in both))


def _marks(logits: Array, kinds: Array) -> list[Marks]:
    return [
        Marks(1 / (1 + cv2.exp(-resize(logit[0], SIZE, SIZE))), kind)
        for logit, kind in zip(logits, kinds, strict=True)
    ]
