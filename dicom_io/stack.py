"""A series' frames as one stack of parallel slices, and that stack as a volume."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from dicom_io.frames import Array, Frame, Plane
from dicom_io.unsuitable import Unsuitable, UnsuitableSeriesError

MAX_VOXELS = 2**28
_SAME_PLACE_MM = 0.05
_WIDEST_GAP_MM = 10.0
_MOST_ORIENTATIONS = 64
_NOT_MAGNITUDE = {"P", "PHASE", "R", "REAL", "I", "IMAGINARY", "PHASE MAP"}


@dataclass(frozen=True, eq=False)
class Stack:
    """Evenly spaced slices. `affine` takes their indices to LPS, with a shear if they are tilted.

    `pixels[k]` is exactly `frames[k]`. Where gaps are uneven a frame stands more than once.
    """

    pixels: Array
    affine: Array
    frames: tuple[Frame, ...]
    gap_free: bool
    left_out: int


def main_frames(frames: Sequence[Frame]) -> list[Frame]:
    """The largest set of parallel frames of one size, of magnitude images at their first echo."""
    placed = [frame for frame in frames if frame.plane and min(frame.shape) > 1]
    if not placed:
        raise UnsuitableSeriesError(
            Unsuitable.NO_GEOMETRY, "no image has a position, an orientation and a pixel spacing"
        )
    scans = [frame for frame in placed if "LOCALIZER" not in frame.words("ImageType", "FrameType")]
    sets: list[list[Frame]] = []
    for frame in scans:
        parallel = next((known for known in sets if _parallel(known[0], frame)), None)
        if parallel is not None:
            parallel.append(frame)
        elif len(sets) < _MOST_ORIENTATIONS:
            sets.append([frame])
    largest = max(sets, key=len, default=[])
    if not largest or (len(sets) > 1 and len(largest) < 12):
        raise UnsuitableSeriesError(
            Unsuitable.LOCALIZER, "it is a localizer, or a few slices in several planes"
        )
    chosen = [
        f
        for f in largest
        if not f.words("ImageType", "FrameType", "ComplexImageComponent") & _NOT_MAGNITUDE
    ] or largest
    first_echo = min(frame.echo_time or 0 for frame in chosen)
    return [frame for frame in chosen if (frame.echo_time or 0) < first_echo + 0.5]


def build_stack(frames: Sequence[Frame], total: int) -> Stack:
    """Stack parallel frames by position alone. `total` is how many the series was sent with."""
    rows, columns = frames[0].shape
    normal = _plane(frames[0]).normal
    ordered = sorted(frames, key=lambda frame: float(_plane(frame).origin @ normal))
    depths = np.array([_plane(frame).origin @ normal for frame in ordered])
    starts = [0, *np.flatnonzero(np.diff(depths) > _SAME_PLACE_MM) + 1, len(ordered)]
    places = [ordered[start:end] for start, end in pairwise(starts)]
    _check_size(len(places) * rows * columns)

    pixels = np.empty((len(places), rows, columns), np.float32)
    kept: list[Frame] = []
    for place in places:
        # Of several phases the last is the one with contrast in it.
        frame = max(place, key=_time) if place[1:] else place[0]
        try:
            pixels[len(kept)] = frame.pixels()
        except Exception:  # noqa: S112  each decoder has its own errors; the loss shows as a gap
            continue
        kept.append(frame)
    if not kept:
        raise UnsuitableSeriesError(
            Unsuitable.UNREADABLE, "its pixels are damaged or in an encoding that cannot be decoded"
        )
    pixels = pixels[: len(kept)]
    if np.isnan(pixels.min()):
        missing = np.isnan(pixels)
        pixels[missing] = 0 if missing.all() else np.nanmin(pixels)

    origins = np.array([_plane(frame).origin for frame in kept])
    step, nearest, even = _even_steps(origins, normal)
    even = even or _touching(kept, origins @ normal)
    _check_size(len(nearest) * rows * columns)
    affine, first = np.eye(4), _plane(kept[0])
    affine[:3] = np.column_stack([step, first.down, first.across, first.origin])
    gap_free = even and len(kept) == len(places) and _same_phases(places)
    left_out = total - len(kept)
    if len(nearest) != len(kept):
        pixels, kept = pixels[nearest], [kept[i] for i in nearest]
    return Stack(pixels, affine, tuple(kept), gap_free, left_out)


def _plane(frame: Frame) -> Plane:
    assert frame.plane is not None
    return frame.plane


def _parallel(a: Frame, b: Frame) -> bool:
    first, second = _plane(a), _plane(b)
    drift = np.abs([first.across - second.across, first.down - second.down]).max()
    return a.shape == b.shape and bool(drift < 0.005 * np.abs(first.across).max())


def _time(frame: Frame) -> tuple[float, ...]:
    clocks = (
        "TemporalPositionIndex",
        "TemporalPositionIdentifier",
        "AcquisitionTime",
        "AcquisitionNumber",
        "InstanceNumber",
    )
    return (*(frame.first(keyword) or 0 for keyword in clocks), frame.number or 0)


def _same_phases(places: list[list[Frame]]) -> bool:
    """Whether every position has as many phases as the others, not counting exact copies."""
    if len({len(place) for place in places}) == 1:
        return True
    phases = {len({(hash(f.dataset.PixelData), f.number) for f in place}) for place in places}
    return len(phases) == 1


def _even_steps(origins: Array, normal: Array) -> tuple[Array, Array, bool]:
    """A regular step, the nearest slice at each step, and whether no slice seems to be missing."""
    if len(origins) == 1:
        return normal, np.zeros(1, int), True
    depths = (origins - origins[0]) @ normal
    gaps = np.diff(depths)
    count = len(gaps)
    if gaps.max() > 1.2 * gaps.min():
        count = min(round(depths[-1] / gaps.min()), 8 * len(gaps))
    nearest = np.searchsorted(depths[:-1] + gaps / 2, np.linspace(0, depths[-1], count + 1))
    even = gaps.max() < 1.5 * gaps.min() and gaps.max() <= _WIDEST_GAP_MM
    return (origins[-1] - origins[0]) / count, nearest, bool(even)


def _touching(frames: list[Frame], depths: Array) -> bool:
    """A head CT often changes its slices' thickness part way, and still leaves nothing out."""
    if "CT" not in frames[0].words("Modality"):
        return False
    thickness = np.array([frame.first("SliceThickness") or 0.0 for frame in frames])
    reach = 1.1 * np.minimum((thickness[1:] + thickness[:-1]) / 2, _WIDEST_GAP_MM)
    return bool((np.diff(depths) <= reach).all())


def _check_size(voxels: int) -> None:
    if voxels > MAX_VOXELS:
        raise UnsuitableSeriesError(Unsuitable.TOO_LARGE, f"it has more than {MAX_VOXELS:,} voxels")
