"""A labelled picture or series."""

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy import ndimage

from models.classes import CLASSES, NO_TUMOUR, OTHER_LESION, TUMOUR, TYPES, Modality
from models.ct import in_brain_window
from models.files import (
    FileTooLargeError,
    UnreadableFileError,
    is_nifti,
    read_picture,
    read_scan,
    visible_files,
)
from models.scan import Array, Scan

NOT_HEAD = "not_head"
# Masks of this source outline FLAIR change, not what a post-contrast T1 shows.
FLAIR_MASKS = "lgg"
TUMOURS = (*TYPES, TUMOUR, "other_tumour")
LABELS = (
    {label: label for label in (*CLASSES, *TUMOURS, OTHER_LESION, NOT_HEAD)}
    | {f"{kind}_tumour": kind for kind in TYPES}
    | dict.fromkeys(("notumour", "no", "normal", "healthy"), NO_TUMOUR)
    | {"yes": TUMOUR, "pituitary_adenoma": "pituitary"}
)
FITTED, HELD_OUT = ("train", "val"), ("test", "external")
SPLITS = {split: split for split in (*FITTED, *HELD_OUT)} | {
    "training": "train",
    "valid": "val",
    "validation": "val",
    "testing": "test",
}


class DataFolderError(Exception):
    """The data is not laid out as training and evaluation expect."""


def spelt(words: str) -> str:
    """A column, label or split as this package spells it."""
    return re.sub(r"[\s_-]+", "_", words.strip().lower()).replace("tumor", "tumour")


@dataclass(frozen=True)
class Case:
    """`split` is empty until one is given or dealt."""

    path: Path
    label: str
    patient: str
    sequence: str
    split: str
    source: str
    whole: bool = False
    lesion_mask: Path | None = None
    brain_mask: Path | None = None
    read: Callable[[Path], Scan] = field(default=read_scan, repr=False, compare=False)
    read_mask: Callable[[Path], Array] = field(default=read_picture, repr=False, compare=False)

    @property
    def modality(self) -> Modality:
        return "ct" if self.sequence == "ct" else "mr"

    @property
    def has_tumour(self) -> bool:
        return self.label in TUMOURS

    def fingerprint(self) -> str:
        files = visible_files(self.path) if self.path.is_dir() else [self.path]
        digests = sorted(hashlib.sha256(f.read_bytes()).digest() for f in files)
        return hashlib.sha256(b"".join(digests)).hexdigest()[:10]

    def scan(self) -> Scan:
        with _naming(self.path):
            scan = self.read(self.path)
        return in_brain_window(scan) if self.modality == "ct" else scan

    def mask(self, path: Path, scan: Scan) -> Array:
        """The mask at `path`, on the grid of the case's `scan`."""
        with _naming(path):
            if is_nifti(path):
                mask = _on_grid(read_scan(path), scan)
            else:
                pixels = self.read_mask(path)[None]
                mask = pixels > pixels.max() / 2
        if mask.shape != scan.pixels.shape:
            raise DataFolderError(f"{path} is not the size of {self.path}")
        return mask


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except (UnreadableFileError, FileTooLargeError) as error:
        raise DataFolderError(f"{path}: {error}") from error


def _on_grid(mask: Scan, scan: Scan) -> Array:
    """Converters flip and reorder a DICOM series' axes, so a mask is placed by its geometry."""
    inside = np.asarray(mask.pixels > 0)
    if mask.affine is None or scan.affine is None or np.allclose(mask.affine, scan.affine, 0, 0.01):
        return inside
    matrix = np.linalg.solve(mask.affine, scan.affine)
    return np.asarray(
        ndimage.affine_transform(
            inside, matrix, 0, scan.pixels.shape, order=0, mode="grid-constant"
        )
    )
