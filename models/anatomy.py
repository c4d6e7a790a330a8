"""What the inside of the skull says about a scan: is it a head, is all of it there, which side."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from models.canvas import SIZE, Box
from models.findings import Side
from models.scan import Array, Scan

_COARSE = 4
_SECTION_MM2 = (4_000, 32_000)
_HEAD_CONFIDENCE = 0.9
_WHOLE_BRAIN_ML = 1000
_WIDEST_CUT_EDGE = 0.2
_MIDLINE_MM = 6.0
_VAULT_MM = 18.0


@dataclass(frozen=True, eq=False)
class Cranium:
    """The stripper's `probability` on the canvases of cuts `indices` across upright `axis`."""

    scan: Scan
    axis: int
    box: Box
    indices: range
    probability: Array

    @cached_property
    def _solid(self) -> Array:
        """The largest connected part, on a coarse grid."""
        labels, _ = ndimage.label(self._coarse > 0.5)
        return np.asarray(labels == 1 + np.bincount(labels.ravel(), minlength=2)[1:].argmax())

    @property
    def _coarse(self) -> Array:
        return self.probability[:, _COARSE // 2 :: _COARSE, _COARSE // 2 :: _COARSE]

    @cached_property
    def _cell_mm(self) -> tuple[float, float]:
        """The depth and the width of a coarse cell."""
        between, row_mm, _ = self.scan.cut_spacing(self.axis)
        return between * self.indices.step, row_mm * self.box.rows * _COARSE / SIZE

    @cached_property
    def _points(self) -> Array:
        """The (cut, row, column) of each coarse cell, in the pixels of the cuts."""
        scale = np.array([self.box.rows, self.box.columns]) * _COARSE / SIZE
        cells = np.argwhere(self._solid)
        within = (cells[:, 1:] + 0.5) * scale + (self.box.top, self.box.left) - 0.5
        return np.column_stack([np.array(self.indices)[cells[:, 0]], within])

    @cached_property
    def search_region(self) -> Array:
        """The cranium, carried on across the cuts that graze the vault, where the stripper fails.

        Axial cuts run downwards, and below the cranium lie the face and neck, which are left out.
        """
        inside = self.probability > 0.5
        region = inside.copy()
        for shift in range(1, int(np.ceil(_VAULT_MM / self._cell_mm[0])) + 1):
            region[:-shift] |= inside[shift:]
            if self.axis != 0:
                region[shift:] |= inside[:-shift]
        return region

    @property
    def is_head(self) -> bool:
        if not self._solid.any():
            return False
        if self.scan.affine is None:
            return bool(self._coarse[self._solid].max() > _HEAD_CONFIDENCE)
        section = self._solid.sum((1, 2)).max() * self._cell_mm[1] ** 2
        sure = np.median(self._coarse[self._solid]) > _HEAD_CONFIDENCE
        return bool(sure and _SECTION_MM2[0] < section < _SECTION_MM2[1])

    @property
    def covers_brain(self) -> bool:
        """A brain's volume, which has tapered off wherever it meets an edge of the scan."""
        depth, width = self._cell_mm
        if (
            self.scan.affine is None
            or self._solid.sum() * depth * width**2 < _WHOLE_BRAIN_ML * 1000
        ):
            return False
        for axis in range(3):
            places, sections = np.unique(self._points[:, axis], return_counts=True)
            length = self.scan.cuts(self.axis).shape[axis]
            cell = (
                self.indices.step,
                self.box.rows * _COARSE / SIZE,
                self.box.columns * _COARSE / SIZE,
            )[axis]
            at_edge = (places < cell - 0.5) | (places > length - 0.5 - cell)
            if (sections[at_edge] > _WIDEST_CUT_EDGE * sections.max()).any():
                return False
        return True

    def side_of(self, voxels: Array) -> Side | None:
        """The side of the head's own midline, wherever and however the head lies in the scanner."""
        if self._midline is None:
            return None
        centre, normal = self._midline
        offsets = (voxels @ self.scan.steps - centre) @ normal
        low, middle, high = np.percentile(offsets, (30, 50, 70))
        if abs(middle) < _MIDLINE_MM or low < 0 < high:
            return Side.MIDLINE
        return Side.LEFT if middle > 0 else Side.RIGHT

    @cached_property
    def _midline(self) -> tuple[Array, Array] | None:
        """A point on that plane, and its leftward normal."""
        if self.scan.affine is None:
            return None
        skull = self.scan.stored_points(self.axis, self._points) @ self.scan.steps
        centre = skull.mean(0)
        return (centre, _mirror_normal(skull - centre)) if self._spans_head(skull) else None

    def _spans_head(self, skull: Array) -> bool:
        """A few sagittal slices show no midline to compare with."""
        return bool(np.ptp(skull[:, 0]) > 110 or (self.axis != 2 and np.ptp(skull[:, 0]) > 60))


def _mirror_normal(points: Array) -> Array:
    """The leftward normal of the plane that best mirrors `points` on themselves."""
    cell = 6.0
    reach = int(np.linalg.norm(points, axis=1).max() / cell) + 3
    grid = np.zeros((2 * reach + 1,) * 3, np.float32)
    np.add.at(grid, tuple(np.rint(points / cell + reach).astype(int).T), 1)
    grid = ndimage.gaussian_filter(grid, 0.8)
    some = points[:: max(len(points) // 2000, 1)]
    slopes = np.tan(np.radians(np.arange(-30, 31, 3)))
    normals = np.array([(1, yaw, roll) for yaw in slopes for roll in slopes[4:-4]])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    some, units = (some.T / cell).astype(np.float32), normals.astype(np.float32)
    mirrored = (some[:, None] + reach) - 2 * (units @ some) * units.T[..., None]
    overlap = grid[tuple(np.rint(mirrored).astype(np.int16))].mean(1)
    # A round skull mirrors onto itself many ways; then the scanner's own left is the best guess.
    return np.asarray(normals[np.argmax(overlap / overlap.max() + 0.1 * normals[:, 0])])
