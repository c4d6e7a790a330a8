"""A surveyed scan under the finder. Each cut is read once, when it is first needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from models.candidates import Candidate
from models.canvas import SIZE
from models.ensemble import View
from models.preprocessing import STRIP_MARGIN, grow
from models.scan import Array
from models.segmentation import Finder, Marks
from models.survey import Survey

_HINT = 0.1
_GLANCE_MM = 5.3
_CLOSE_MM = 8.0


@dataclass(frozen=True, eq=False)
class Cut:
    """Cut `index` across upright `axis`, and the mask of a lesion on it."""

    axis: int
    index: int
    lesion: Array


class Search:
    def __init__(self, survey: Survey, finder: Finder) -> None:
        self.survey, self._finder = survey, finder

    @cached_property
    def marks(self) -> dict[int, Marks]:
        """The finder's marks by canvas, from one before the search region to one after it.

        It glances at cuts about 5 mm apart, looks closely where there is a hint, and follows
        whatever it then sees from cut to cut.
        """
        drawn, region = self.survey.drawn, self.survey.cranium.search_region
        if len(drawn) == 1:
            return dict(enumerate(self._finder.find(drawn)))
        skull = np.flatnonzero(region.any((1, 2)))
        read = range(max(skull[0] - 1, 0), min(skull[-1] + 2, len(drawn)))
        glanced = read[:: max(int(_GLANCE_MM / self.survey.step_mm), 1)]
        marks = dict(zip(glanced, self._finder.glance([drawn[i] for i in glanced]), strict=True))

        def hinted(index: int) -> bool:
            hints = marks[index].probability > _HINT
            return bool(hints.any() and (hints & grow(region[index], STRIP_MARGIN)).any())

        waiting, unread = list(filter(hinted, glanced)), set(read)
        while waiting:
            marks.update(zip(waiting, self._finder.look([drawn[i] for i in waiting]), strict=True))
            unread -= set(waiting)
            waiting = sorted(
                unread & {i + side for i in filter(hinted, waiting) for side in (-1, 1)}
            )
        return marks

    def stands_alone(self, candidate: Candidate) -> bool:
        """Whether the cuts on either side, which are close enough to show it, do not."""
        survey = self.survey
        return len(candidate.outlines) == 1 and len(survey.drawn) > 2 and survey.step_mm < _CLOSE_MM

    @cached_property
    def lesion_probability(self) -> Array:
        probability = np.zeros((len(self.survey.drawn), SIZE, SIZE), np.float32)
        for index, marks in self.marks.items():
            probability[index] = marks.probability
        return probability

    def voxels(self, candidate: Candidate) -> Array:
        """A candidate's (slice, row, column) in the input. An unread cut follows its neighbours."""
        canvases, step = self.survey.canvases(self.survey.axis), self.survey.indices.step
        outlines = np.pad(candidate.outlines, ((1, 1), (0, 0), (0, 0))).astype(np.float32)
        start = (candidate.first - 1) * step
        points = []
        for index in range(
            max(start + 1, 0), min(start + (len(outlines) - 1) * step, len(canvases))
        ):
            below, offset = divmod(index - start, step)
            blend = outlines[below] + (outlines[below + 1] - outlines[below]) * (offset / step)
            # Halfway between two read cuts, their overlap is too small and their union too large.
            level = 0.5 + (0.01 if below % 2 else -0.01) * bool(offset)
            inside = canvases.box.put(blend, canvases.cuts.shape[1:]) > level
            points.append(np.insert(np.argwhere(inside), 0, index, axis=1))
        return self.survey.scan.stored_points(self.survey.axis, np.concatenate(points))

    def views(self, cuts: Sequence[Cut]) -> list[View]:
        """Cuts that the search has not read go through the networks together."""
        survey, step = self.survey, self.survey.indices.step
        seen = {
            (survey.axis, read * step): (
                survey.drawn[read],
                survey.cranium.probability[read],
                marks,
            )
            for read, marks in self.marks.items()
        }
        if unread := sorted({(cut.axis, cut.index) for cut in cuts} - seen.keys()):
            drawn = [survey.canvases(axis)[index] for axis, index in unread]
            answers = zip(
                drawn, survey.stripper.strip(drawn), self._finder.find(drawn), strict=True
            )
            seen.update(zip(unread, answers, strict=True))
        views = []
        for cut in cuts:
            canvas, inside, marks = seen[cut.axis, cut.index]
            share = survey.canvases(cut.axis).box.take(cut.lesion, SIZE)
            views.append(View(canvas, inside > 0.5, share >= share.max() / 2, marks))
        return views
