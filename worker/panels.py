"""The slices that a report shows, ready to draw, and the file that keeps them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from models.canvas import resize
from models.findings import Lesion
from models.scan import Array, Scan
from worker.result import SourceImage

SIDE = 512
# The patient directions of a hung slice's rows and columns, by the upright axis it cuts across.
_ORIENTATIONS = ("LP", "LF", "PF")


@dataclass(frozen=True, eq=False)
class Panel:
    """`layers[row, column]` is 8-bit grey, outline and heat. A picture has no `orientation`."""

    layers: Array
    orientation: str


def window_of(pixels: Array) -> tuple[float, float]:
    black, white = np.percentile(pixels, (0.5, 99.7))
    tissue = pixels[pixels > black + 0.15 * (white - black)]
    if tissue.size:  # scalp fat may saturate, so that the brain is not left dark
        white = min(white, black + 2.6 * (np.median(tissue) - black))
    return float(black), float(white)


def panel_of(
    scan: Scan,
    index: int,
    outline: Array | None = None,
    heat: Array | None = None,
    window: tuple[float, float] | None = None,
) -> Panel:
    """Input slice `index` in radiological orientation and true proportions."""
    pixels = scan.pixels[index].astype(np.float32)
    black, white = window or window_of(pixels)
    grey = np.clip((pixels - black) / ((white - black) or 1), 0, 1)
    layers = (grey, *(grey * 0 if layer is None else layer for layer in (outline, heat)))
    hung = np.dstack([scan.hung_slice(layer) for layer in layers]).astype(np.float32)
    axis = scan.order.index(0)
    extent = np.array(hung.shape[:2]) * scan.cut_spacing(axis)[1:]
    rows, columns = np.maximum(np.rint(extent * SIDE / extent.max()), 1).astype(int)
    top, left = (SIDE - rows) // 2, (SIDE - columns) // 2
    square = np.zeros((SIDE, SIDE, 3), np.uint8)
    square[top : top + rows, left : left + columns] = resize(hung, rows, columns) * 255 + 0.5
    return Panel(square, "" if scan.affine is None else _ORIENTATIONS[axis])


@dataclass(frozen=True, eq=False)
class Exhibits:
    """What a report needs of the pixels. `labels[k]` numbers the lesions on image `labelled[k]`."""

    panels: Sequence[Panel] = ()
    labels: Array = field(default_factory=lambda: np.empty(0, np.uint8))
    labelled: Sequence[SourceImage] = ()
    slice_mm: float = 0.0


def exhibits_of(
    scan: Scan, lesions: Sequence[Lesion], locate: Callable[[int], SourceImage]
) -> Exhibits:
    """The lesions' key slices in order, or else the middle slice."""
    if not lesions:
        return Exhibits([panel_of(scan, len(scan.pixels) // 2)])
    labels = np.zeros(scan.pixels.shape, np.uint8)
    for number, lesion in enumerate(lesions, 1):
        labels[tuple(lesion.voxels.T)] = number
    # Where gaps are uneven one image stands as several slices.
    slices = defaultdict(list)
    for image in map(locate, np.flatnonzero(labels.any((1, 2))).tolist()):
        slices[image.sop_instance_uid or image.slice, image.frame].append(image.slice)
    return Exhibits(
        [
            panel_of(scan, key.index, key.outline, key.heat)
            for lesion in lesions
            for key in lesion.key_slices
        ],
        np.array([labels[same].max(0) for same in slices.values()], np.uint8),
        [locate(same[0]) for same in slices.values()],
        float(scan.spacing[0]),
    )


def pack(exhibits: Exhibits) -> bytes:
    """As `np.savez_compressed` would, but at the fastest level."""
    arrays = {
        "layers": [panel.layers for panel in exhibits.panels],
        "orientations": [panel.orientation for panel in exhibits.panels],
        "labels": exhibits.labels,
        "labelled": [image.model_dump_json() for image in exhibits.labelled],
        "slice_mm": exhibits.slice_mm,
    }
    buffer = BytesIO()
    with ZipFile(buffer, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, values in arrays.items():
            with archive.open(f"{name}.npy", "w") as file:
                np.save(file, np.asarray(values))
    return buffer.getvalue()


def unpack(content: bytes) -> Exhibits:
    stored = np.load(BytesIO(content))
    return Exhibits(
        list(map(Panel, stored["layers"], stored["orientations"].tolist())),
        stored["labels"],
        list(map(SourceImage.model_validate_json, stored["labelled"].tolist())),
        float(stored["slice_mm"]),
    )
