"""NeuroTrustNet on views of a lesion: the members, their fusion, and its Grad-CAM."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import softmax

from models import radiomics
from models.bundle import FUSION, Bundle
from models.canvas import SIZE
from models.preprocessing import CROP_SIZE, Preprocessing, lesion_box, lesion_crop
from models.runtime import Device, OnnxSession, open_session
from models.scan import Array
from models.segmentation import Marks

BRANCHES = ("cnn", "vit", "radiomics")
_NUDGE = 1e-6


@dataclass(frozen=True, eq=False)
class View:
    """One cut through a lesion, on its canvas."""

    canvas: Array
    cranium: Array
    outline: Array
    marks: Marks


@dataclass(frozen=True, eq=False)
class Opinions:
    """What fusion reads, a row per view. `logits[view, voter, class]` starts with the finder's."""

    logits: Array
    radiomics: Array
    embedding: Array
    maps: list[Array]

    def __getitem__(self, views: slice) -> "Opinions":
        rows = self.logits[views], self.radiomics[views], self.embedding[views]
        return Opinions(*rows, [maps[views] for maps in self.maps])


@dataclass(frozen=True, eq=False)
class Fused:
    log_probabilities: Array
    branch_weights: Array
    novelty: Array


class Members:
    def __init__(self, bundle: Bundle, device: Device) -> None:
        self.preprocessing: Preprocessing = bundle.manifest.preprocessing
        self._sessions = [open_session(bundle, name, device) for name in bundle.manifest.members]

    def opinions(self, views: list[View]) -> Opinions:
        return self.read(*self.prepare(views))

    def prepare(self, views: list[View]) -> tuple[Array, Array, Array]:
        """Each view's crop, the finder's logits for it, and its radiomics."""
        crops = [lesion_crop(v.canvas, v.cranium, v.outline, self.preprocessing) for v in views]
        votes = np.array([view.marks.vote(view.outline) for view in views])
        textures = np.array([radiomics.features(crop) for crop in crops], np.float64)
        return np.stack(crops), np.log(votes + 0.01), textures

    def read(self, crops: Array, finder: Array, textures: Array) -> Opinions:
        """Every member reads each crop and its mirror image."""
        both = np.stack([crops, crops[..., ::-1]], 1).reshape(-1, *crops.shape[1:])
        logits, maps, embeddings = [finder], [], []
        for session in self._sessions:
            scores, activations, embedding = session.map(both)
            logits.append((scores[::2] + scores[1::2]) / 2)
            maps.append((activations[::2] + activations[1::2, ..., ::-1]) / 2)
            embedding = embedding[::2] + embedding[1::2]
            embeddings.append(embedding / (np.linalg.norm(embedding, axis=1, keepdims=True) + 1e-9))
        return Opinions(
            np.stack(logits, 1, dtype=np.float64),
            textures,
            np.hstack(embeddings, dtype=np.float64),
            maps,
        )


class Ensemble:
    def __init__(self, bundle: Bundle, device: Device) -> None:
        self.members = Members(bundle, device)
        self._fusion = OnnxSession(bundle.graph(FUSION))

    def fuse(self, opinions: Opinions) -> Fused:
        return Fused(*self._fusion.run(opinions.logits, opinions.radiomics, opinions.embedding))

    def class_activation(self, opinions: Opinions, target: int) -> list[Array]:
        """Each member's Grad-CAMs, before the ReLU, for the fused log-probability of `target`.

        A member's logits are the means of its class maps, so the gradient reaches its features as
        the gradient at its logits. That is taken by finite differences through the fusion.
        """
        views, voters, classes = opinions.logits.shape
        # The finder has no map, so its place holds the unnudged logits.
        nudges = _NUDGE * np.eye(voters * classes)[classes - 1 :].reshape(-1, voters, classes)
        nudges[0] = 0
        answers = self._fusion.run(
            (opinions.logits[:, None] + nudges).reshape(-1, voters, classes),
            np.repeat(opinions.radiomics, len(nudges), 0),
            opinions.embedding[:1],
        )[0][:, target].reshape(views, -1)
        gradient = ((answers[:, 1:] - answers[:, :1]) / _NUDGE).reshape(views, -1, classes)
        return [
            np.einsum("vc,vcij->vij", gradient[:, member].astype(np.float32), maps)
            for member, maps in enumerate(opinions.maps)
        ]

    def grad_cam(self, opinions: Opinions, target: int, views: list[View]) -> list[Array]:
        """The members' maps joined into one, on each view's canvas."""
        activations = zip(*self.class_activation(opinions, target), strict=True)
        return [
            lesion_box(view.outline).put(joined(maps, CROP_SIZE), (SIZE, SIZE))
            for view, maps in zip(views, activations, strict=True)
        ]


def joined(activations: Iterable[Array], size: int) -> Array:
    """Several networks' Grad-CAMs as one."""
    total = sum(cv2.resize(a, (size, size), interpolation=cv2.INTER_CUBIC) for a in activations)
    return np.asarray(np.maximum(total, 0))


def pool(log_probabilities: Array, weights: Array) -> Array:
    """One answer from several views. They show one lesion, so they are averaged, not multiplied."""
    return np.asarray(softmax(np.average(log_probabilities, axis=0, weights=weights)))
