"""One image plane, whether it is a whole instance or a frame of an enhanced one."""

from collections.abc import MutableSequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.pixels import pixel_array

from dicom_io import jpeg_extended

Array = NDArray[Any]
jpeg_extended.register()

# The functional group in which an enhanced instance keeps each attribute.
_GROUPS = {
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "PixelSpacing": "PixelMeasuresSequence",
    "RescaleSlope": "PixelValueTransformationSequence",
    "RescaleIntercept": "PixelValueTransformationSequence",
    "RepetitionTime": "MRTimingAndRelatedParametersSequence",
    "FlipAngle": "MRTimingAndRelatedParametersSequence",
    "EffectiveEchoTime": "MREchoSequence",
    "InversionTimes": "MRModifierSequence",
    "SliceThickness": "PixelMeasuresSequence",
    "ConvolutionKernel": "CTReconstructionSequence",
    "ConvolutionKernelGroup": "CTReconstructionSequence",
    "FrameType": "MRImageFrameTypeSequence",
    "ComplexImageComponent": "MRImageFrameTypeSequence",
    "TemporalPositionIndex": "FrameContentSequence",
    "ContrastBolusAgentAdministered": "ContrastBolusUsageSequence",
}


@dataclass(frozen=True, eq=False)
class Plane:
    """In LPS millimetres: the first pixel's centre, and the steps to the next column and row."""

    origin: Array
    across: Array
    down: Array

    @cached_property
    def normal(self) -> Array:
        normal = np.cross(self.across, self.down)
        return np.asarray(normal / np.linalg.norm(normal))


@dataclass(frozen=True, eq=False)
class Frame:
    """`number` counts from 1, and is None in a single-frame instance."""

    dataset: Dataset
    number: int | None

    @cached_property
    def _groups(self) -> list[Dataset]:
        if self.number is None:
            return []
        own = self.dataset.get("PerFrameFunctionalGroupsSequence") or []
        return [
            *own[self.number - 1 : self.number],
            *self.dataset.get("SharedFunctionalGroupsSequence", []),
        ]

    def values(self, keyword: str) -> list[Any]:
        """An attribute's values for this frame; none if it is absent, empty or malformed."""
        name = _GROUPS.get(keyword)
        for holder in (*(self._groups if name else ()), self.dataset):
            try:
                within = holder if holder is self.dataset else getattr(holder, name or "")[0]
                value = within.get(keyword)
            except Exception:  # noqa: S112  absent, or damaged in any of pydicom's many ways
                continue
            if value is not None and value != "":
                return list(value) if isinstance(value, MutableSequence) else [value]
        return []

    def numbers(self, keyword: str) -> Array:
        try:
            numbers = np.array(self.values(keyword), float)
        except (ValueError, TypeError):
            return np.empty(0)
        return numbers if np.isfinite(numbers).all() else np.empty(0)

    def first(self, *keywords: str) -> float | None:
        return next((float(n) for keyword in keywords for n in self.numbers(keyword)), None)

    def words(self, *keywords: str) -> set[str]:
        return {
            str(value).strip().upper() for keyword in keywords for value in self.values(keyword)
        }

    @cached_property
    def shape(self) -> tuple[int, int]:
        return int(self.first("Rows") or 0), int(self.first("Columns") or 0)

    @cached_property
    def echo_time(self) -> float | None:
        return self.first("EffectiveEchoTime", "EchoTime")

    @cached_property
    def plane(self) -> Plane | None:
        origin, cosines, spacing = map(
            self.numbers, ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
        )
        if (len(origin), len(cosines), len(spacing)) != (3, 6, 2) or spacing.min() <= 0:
            return None
        across, down = cosines[:3], cosines[3:]
        if (
            abs(across @ down) > 0.05
            or abs(across @ across - 1) > 0.05
            or abs(down @ down - 1) > 0.05
        ):
            return None
        return Plane(origin, across * spacing[1], down * spacing[0])

    def pixels(self) -> Array:
        """Real-world values, brighter for more signal, and NaN for padding."""
        stored = pixel_array(self.dataset, index=self.number and self.number - 1)
        slope, intercept = self.first("RescaleSlope") or 1.0, self.first("RescaleIntercept") or 0.0
        values = np.multiply(stored, slope, dtype=np.float32)
        values += np.float32(intercept)
        if "MONOCHROME1" in self.words("PhotometricInterpretation"):
            values = -values
        padding = [*self.numbers("PixelPaddingValue"), *self.numbers("PixelPaddingRangeLimit")]
        if padding:
            if stored.dtype.kind == "i":  # implicit VR cannot tell that the padding value is signed
                padding = [value - 65536 if value > 32767 else value for value in padding]
            padded = (stored >= min(padding)) & (stored <= max(padding))
            values[padded] = np.nan
        return np.asarray(values)


def frames_of(dataset: Dataset) -> list[Frame]:
    if "PixelData" not in dataset:
        return []
    if "PerFrameFunctionalGroupsSequence" not in dataset:
        return [
            Frame(dataset, 1 if (Frame(dataset, None).first("NumberOfFrames") or 1) > 1 else None)
        ]
    return [Frame(dataset, n + 1) for n in range(len(dataset.PerFrameFunctionalGroupsSequence))]
