"""From files to a result. The node and `analyse` both run exactly this."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pydicom import Dataset

from dicom_io.frames import Frame
from dicom_io.identity import text
from dicom_io.report import Point
from dicom_io.sequence import Sequence, check_is_acquisition, recognise, says_head
from dicom_io.series import Series
from dicom_io.stack import build_stack, main_frames
from dicom_io.unsuitable import Unsuitable, UnsuitableSeriesError
from models.classes import Modality
from models.ct import in_brain_window
from models.files import FileTooLargeError, UnreadableFileError, read_scan
from models.findings import Lesion
from models.reader import Explanation
from models.readers import Readers
from models.scan import Array, Scan
from models.verdict import Doubt, decide
from worker.panels import Exhibits, exhibits_of
from worker.result import LesionResult, Result, SourceImage
from worker.rules import SequenceRule
from worker.settings import Mode, Settings

_ANALYSED = (Sequence.T1, Sequence.T1C, Sequence.CT)
_LOST = (Unsuitable.UNREADABLE, Unsuitable.TOO_LARGE, Unsuitable.NO_GEOMETRY)
Locate = Callable[[int], SourceImage]


@dataclass(frozen=True)
class Analysis:
    """`header` is the reference image's, `pixels` the volume as stored, `scan` as read."""

    result: Result
    exhibits: Exhibits = field(default_factory=Exhibits)
    header: Dataset = field(default_factory=Dataset)
    pixels: Array | None = None
    scan: Scan | None = None

    def amended(self, **changes: Any) -> "Analysis":
        return replace(self, result=self.result.model_copy(update=changes))


@dataclass(frozen=True)
class Pipeline:
    readers: Readers
    mode: Mode
    explanation: Explanation = "grad-cam"
    rules: tuple[SequenceRule, ...] = ()

    @classmethod
    def of(cls, settings: Settings) -> "Pipeline":
        readers = Readers(settings.model, settings.ct_model, device=settings.device)
        return cls(readers, settings.mode, rules=tuple(settings.sequence_rule))

    def analyse_series(self, paths: Iterable[Path], stated: Sequence | None = None) -> Analysis:
        began, known, files = time.perf_counter(), self._blank(), list(paths)
        try:
            series = Series.read(files)
            frames = series.frames()
            chosen = main_frames(frames)
            typical = chosen[len(chosen) // 2]
            known = self._from_header(typical, stated)
            if stated is None:
                check_is_acquisition(typical, not self._ruled(typical), alone=len(chosen) == 1)
            stack = build_stack(chosen, max(len(frames), len(series.instances)) + series.damaged)
            scan, known = Scan(stack.pixels, stack.affine), replace(known, pixels=stack.pixels)
            known = known.amended(images_left_out=stack.left_out)
            analysis = self._examine(
                known, scan, stack.gap_free, lambda i: _image(stack.frames[i], i)
            )
        except UnsuitableSeriesError as error:
            # An unreadable head is reported, so that silence is never taken for a negative.
            lost = error.reason in _LOST
            if lost and known.result.reference is None:
                known = self.refusal(error.reason, "", files[0] if files else None)
            analysis = known.amended(
                reason=error.reason, detail=str(error), head=known.result.head and lost
            )
        return analysis.amended(seconds=round(time.perf_counter() - began, 3))

    def analyse_file(self, path: Path, stated: Sequence) -> Analysis:
        began, known = time.perf_counter(), self._blank(stated)
        try:
            analysis = self._examine(known, read_scan(path), True, lambda i: SourceImage(slice=i))
        except UnreadableFileError as error:
            analysis = known.amended(reason=Unsuitable.UNREADABLE, detail=str(error))
        except FileTooLargeError as error:
            analysis = known.amended(reason=Unsuitable.TOO_LARGE, detail=str(error))
        return analysis.amended(seconds=round(time.perf_counter() - began, 3))

    def refusal(self, reason: Unsuitable, detail: str, instance: Path | None = None) -> Analysis:
        """The result for what was never examined. One `instance` says whose it is, if it can."""
        known = self._blank()
        if instance:
            with suppress(Exception):  # whatever made the series fail may be in this header
                known = self._from_header(Series.read([instance]).frames()[0], None)
        return known.amended(reason=reason, detail=detail)

    def _blank(self, sequence: Sequence = Sequence.UNKNOWN) -> Analysis:
        model = self.readers.bundles[modality_of(sequence)].version
        return Analysis(Result(sequence=sequence, model=model, mode=self.mode))

    def _ruled(self, frame: Frame) -> tuple[Sequence, str] | None:
        """Rules speak of MR, so none can turn a CT into a T1."""
        for number, rule in enumerate(self.rules, 1):
            if "MR" in frame.words("Modality") and rule.describes(frame.dataset):
                return Sequence(rule.sequence), f"sequence rule {number}"
        return None

    def _from_header(self, frame: Frame, stated: Sequence | None) -> Analysis:
        sequence, basis = (stated, "stated") if stated else self._ruled(frame) or recognise(frame)
        return replace(self._blank(sequence), header=frame.dataset).amended(
            recognised_by=basis,
            head=says_head(frame),
            series_number=text(frame.dataset, "SeriesNumber") or None,
            reference=_image(frame, 0),
        )

    def _examine(self, known: Analysis, scan: Scan, gap_free: bool, locate: Locate) -> Analysis:
        sequence, middle = known.result.sequence, len(scan.pixels) // 2
        modality, scan = modality_of(sequence), as_read(scan, sequence)
        reader = self.readers[modality]
        known = replace(known, scan=scan).amended(reference=locate(middle))
        if sequence not in _ANALYSED:
            if not reader.is_head(scan):
                return known.amended(head=False, reason=Doubt.NOT_HEAD)
            read = "soft-tissue CT" if modality == "ct" else "T1-weighted MR"
            return replace(known, exhibits=exhibits_of(scan, (), locate)).amended(
                head=True, reason=Unsuitable.UNSUPPORTED_SEQUENCE, detail=f"only {read} is analysed"
            )

        findings = reader.read(scan, self.explanation)
        trusted = reader.bundle.validated or self.mode is not Mode.CLINICAL
        contrast = sequence is not Sequence.T1
        verdict = decide(findings, contrast=contrast, gap_free=gap_free, trusted=trusted)
        described = tuple(_describe(lesion, locate, contrast) for lesion in findings.candidates)
        analysis = known.amended(
            outcome=verdict.outcome,
            reason=verdict.reason,
            tumour_type=verdict.tumour_type,
            probabilities=findings.probabilities,
            lesions=described[: len(findings.lesions)],
            candidates=described[len(findings.lesions) :],
            head=findings.is_head,
            complete=gap_free and findings.covers_brain,
        )
        shown = findings.candidates[: len(analysis.result.visible)]
        return replace(analysis, exhibits=exhibits_of(scan, shown, locate))


def modality_of(sequence: Sequence) -> Modality:
    return "ct" if sequence in (Sequence.CT, Sequence.OTHER_CT) else "mr"


def as_read(scan: Scan, sequence: Sequence) -> Scan:
    return in_brain_window(scan) if modality_of(sequence) == "ct" else scan


def read_volume(paths: Iterable[Path]) -> Scan:
    """A series' main stack, whatever its sequence."""
    frames = main_frames(Series.read(list(paths)).frames())
    stack = build_stack(frames, len(frames))
    return Scan(stack.pixels, stack.affine)


def _image(frame: Frame, index: int) -> SourceImage:
    return SourceImage(
        slice=index,
        sop_instance_uid=text(frame.dataset, "SOPInstanceUID"),
        frame=frame.number,
        instance_number=text(frame.dataset, "InstanceNumber") or None,
    )


def _describe(lesion: Lesion, locate: Locate, contrast: bool) -> LesionResult:
    key, size = lesion.key_slices[0], lesion.size
    return LesionResult(
        tumour_type=lesion.tumour_type if contrast and lesion.confirmed else None,
        side=lesion.side,
        probabilities=lesion.probabilities,
        branch_weights=lesion.branch_weights,
        novelty=lesion.novelty,
        longest_mm=size and round(size.longest_mm, 1),
        perpendicular_mm=size and round(size.perpendicular_mm, 1),
        volume_ml=size and size.volume_ml and round(size.volume_ml, 2),
        key_images=tuple(locate(key.index) for key in lesion.key_slices),
        peak=key.peak,
        outline=_polygon(key.outline),
    )


def _polygon(mask: Array) -> tuple[Point, ...]:
    contours, _ = cv2.findContours(
        mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    if not contours:
        return ()
    corners = cv2.approxPolyDP(max(contours, key=cv2.contourArea), 0.7, True)
    return tuple((column, row) for column, row in corners.reshape(-1, 2).tolist())
