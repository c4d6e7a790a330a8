"""Reads a stripped head from top to bottom: find, classify, explain."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from models.bundle import Bundle, Thresholds
from models.candidates import Candidate, group
from models.classes import CLASSES, TYPES, TumourType
from models.ensemble import BRANCHES, Ensemble, Opinions, View, pool
from models.findings import Findings, KeySlice, Lesion
from models.lime import lime
from models.measurement import measure
from models.preprocessing import lesion_box
from models.reader import Explanation, Reader
from models.runtime import Device
from models.scan import Array, Scan
from models.search import Cut, Search
from models.segmentation import Finder
from models.survey import Survey

MAX_CANDIDATES = 12
_SLICES_PER_LESION = 3


class _Examined(NamedTuple):
    candidate: Candidate
    voxels: Array
    cuts: list[Cut]
    views: list[View]
    opinions: Opinions


class LesionReader(Reader):
    def __init__(self, bundle: Bundle, device: Device = "auto") -> None:
        super().__init__(bundle, device)
        self.finder = Finder(bundle, device)
        self.ensemble = Ensemble(bundle, device)
        self.device = self.finder.session.device

    def _read_head(self, survey: Survey, explanation: Explanation) -> Findings:
        search, skull = Search(survey, self.finder), survey.cranium.search_region
        found = group(search.lesion_probability, skull, self.bundle.manifest.thresholds.candidate)
        judged = (self._classify(search, one, explanation) for one in self._examine(search, found))
        lesions = [lesion for lesion in judged if lesion]
        lesions.sort(
            key=lambda x: (x.confirmed, len(x.voxels) if x.confirmed else x.score), reverse=True
        )
        probabilities = lesions[0].probabilities if lesions else _unremarkable(search, skull)
        return Findings(True, survey.cranium.covers_brain, tuple(lesions), probabilities)

    def _examine(self, search: Search, found: list[Candidate]) -> Iterator[_Examined]:
        """The ensemble reads the key cuts of all the candidates in one batch."""
        placed = [(one, search.voxels(one)) for one in found[:MAX_CANDIDATES]]
        chosen = [(one, at, _key_cuts(search.survey.scan, at)) for one, at in placed if len(at)]
        if not chosen:
            return
        views = search.views([cut for *_, cuts in chosen for cut in cuts])
        opinions, start = self.ensemble.members.opinions(views), 0
        for candidate, voxels, cuts in chosen:
            own, start = slice(start, start + len(cuts)), start + len(cuts)
            yield _Examined(candidate, voxels, cuts, views[own], opinions[own])

    def _classify(self, search: Search, one: _Examined, explanation: Explanation) -> Lesion | None:
        candidate, voxels, cuts, views, opinions = one
        survey, thresholds = search.survey, self.bundle.manifest.thresholds
        scan = survey.scan
        fused = self.ensemble.fuse(opinions)
        weights = np.array(
            [
                view.outline.sum() * (cut.axis in scan.planes)
                for view, cut in zip(views, cuts, strict=True)
            ]
        )
        pooled = pool(fused.log_probabilities, weights)
        likeliest = int(pooled[: len(TYPES)].argmax())
        strength = np.average(
            [view.marks.strength(view.outline) for view in views], weights=weights
        )
        score = float(strength * (1 - pooled[-1]))
        if strength < 0.5 and score < thresholds.dismissal:
            return None
        if search.stands_alone(candidate):
            score /= 2  # below any bar: it is most often a slice that grazes the tentorium or skull

        # A cut that the ensemble itself rejects neither leads the key slices nor sizes the lesion.
        rejected = fused.log_probabilities.argmax(1) == len(TYPES)
        heats = self.ensemble.grad_cam(opinions, likeliest, views)
        key_slices = []
        for number in np.argsort(rejected, kind="stable").tolist():
            view, cut = views[number], cuts[number]
            if scan.order[cut.axis] == 0:
                if rejected[number] and not rejected.all():
                    heat = np.zeros(view.canvas.shape)  # any map would be scaled up to a hot spot
                elif explanation == "lime":
                    heat = self._lime(view, likeliest)
                else:
                    heat = heats[number]
                heat, outline = survey.on_slice(cut.axis, heat), scan.stored_slice(cut.lesion)
                stored = scan.stored_index(cut.axis, cut.index)
                key_slices.append(KeySlice(stored, outline.copy(), heat / (heat.max() or 1)))

        size = measure(scan, key_slices[0].outline, len(voxels))
        volume_ml = size.volume_ml if size else None
        novelty = float(np.average(fused.novelty, weights=weights))
        typical = novelty <= thresholds.novelty
        clear = pooled[likeliest] >= thresholds.type_probability * (1 - pooled[-1])
        reported = pooled**thresholds.sharpness
        return Lesion(
            confirmed=is_confirmed(score, volume_ml, TYPES[likeliest], thresholds),
            tumour_type=TumourType(TYPES[likeliest]) if typical and clear else None,
            probabilities=dict(zip(CLASSES, (reported / reported.sum()).tolist(), strict=True)),
            branch_weights=dict(
                zip(BRANCHES, np.average(fused.branch_weights, 0, weights).tolist(), strict=True)
            ),
            score=score,
            novelty=novelty,
            side=survey.cranium.side_of(voxels),
            size=size,
            voxels=voxels,
            key_slices=tuple(key_slices),
        )

    def _lime(self, view: View, target: int) -> Array:
        def answer(canvases: list[Array]) -> Array:
            opinions = self.ensemble.members.opinions([replace(view, canvas=c) for c in canvases])
            return np.asarray(np.exp(self.ensemble.fuse(opinions).log_probabilities[:, target]))

        return lime(answer, view.canvas, view.cranium | view.outline, lesion_box(view.outline))


def is_confirmed(score: float, volume_ml: float | None, kind: str, thresholds: Thresholds) -> bool:
    """A series offers far more chances of a false alarm than a picture, so it has its own bar."""
    if volume_ml is None:
        return score >= thresholds.picture_score
    smallest = thresholds.pituitary_ml if kind == TumourType.PITUITARY else thresholds.series_ml
    return score >= thresholds.series_score and volume_ml >= smallest


def _key_cuts(scan: Scan, voxels: Array) -> list[Cut]:
    """The widest cuts: one in each sharp plane, or several in one."""
    cuts, mask = [], np.zeros(scan.pixels.shape, bool)
    mask[tuple(voxels.T)] = True
    for axis in dict.fromkeys((scan.order.index(0), *scan.planes)):
        areas = np.bincount(voxels[:, scan.order[axis]])
        indices = [scan.stored_index(axis, stored) for stored in range(len(areas))]
        widest = np.lexsort((np.array(indices), -areas))[
            : _SLICES_PER_LESION if scan.planes == (axis,) else 1
        ]
        kept = (indices[i] for i in widest if areas[i] >= areas.max() / 3)
        cuts += [Cut(axis, index, scan.cuts(axis, mask)[index].copy()) for index in kept]
    return cuts


def _unremarkable(search: Search, skull: Array) -> dict[str, float]:
    """With no candidate, the finder's own vote on the most suspicious spot inside the skull."""
    suspicion = search.lesion_probability * skull
    index = max(search.marks, key=lambda i: suspicion[i].max())
    spot = suspicion[index] >= suspicion[index].max() / 4
    return dict(zip(CLASSES, search.marks[index].vote(spot).tolist(), strict=True))
