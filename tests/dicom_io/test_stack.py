import copy
from io import BytesIO

import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from dicom_io.derived import encode
from dicom_io.frames import frames_of
from dicom_io.series import Series
from dicom_io.stack import build_stack, main_frames
from dicom_io.unsuitable import UnsuitableSeriesError
from models.scan import Scan
from tests.support.instances import as_new_series, changed, enhanced, repainted, series_of

VOLUME = np.random.default_rng(0).integers(1, 4000, (14, 6, 8))


def stack_of(datasets):
    frames = Series(tuple(pydicom.dcmread(BytesIO(encode(d))) for d in datasets), 0).frames()
    return build_stack(main_frames(frames), len(frames))


def pixels_of(stack):
    return stack.pixels


def scan_of(stack):
    return Scan(stack.pixels, stack.affine)


def more(datasets, **attributes):
    """Other images at the same places in the same series."""
    others = as_new_series(repainted(copy.deepcopy(datasets), lambda _, p: p * 0), **attributes)
    return changed(others, SeriesInstanceUID=datasets[0].SeriesInstanceUID)


@given(
    angles=st.tuples(*[st.floats(-180, 180)] * 3),
    spacing=st.tuples(*[st.floats(0.4, 6)] * 3),
    tilt=st.floats(-0.5, 0.5),
    backwards=st.booleans(),
    one_file=st.booleans(),
    random=st.randoms(),
)
def test_every_voxel_keeps_its_place(angles, spacing, tilt, backwards, one_file, random):
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("xyz", angles, degrees=True).as_matrix() * spacing
    affine[:3, 0] = (affine[:3, 0] + tilt * affine[:3, 1]) * (-1 if backwards else 1)
    affine[:3, 3] = (-90, 12, 300)
    datasets = series_of(VOLUME, affine, SliceThickness=99, SpacingBetweenSlices=0.1)
    random.shuffle(datasets)
    stack = stack_of(enhanced(datasets) if one_file else changed(datasets, InstanceNumber=1))
    scan = scan_of(stack)
    indices = np.insert(np.indices(scan.pixels.shape).reshape(3, -1), 3, 1, axis=0)
    original = np.linalg.solve(affine, scan.affine @ indices)[:3]
    assert np.abs(original - np.rint(original)).max() < 0.01
    assert (VOLUME[tuple(np.rint(original).astype(int))] == scan.pixels.ravel()).all()
    assert stack.gap_free


@pytest.mark.parametrize("damage", ["absent", "ImagePositionPatient", "PixelData", "truncated"])
def test_a_lost_slice_is_a_gap_and_the_others_stay_where_they_were(damage):
    datasets = series_of(VOLUME)
    if damage == "absent":
        del datasets[6]
    elif damage == "truncated":
        datasets[6].PixelData = datasets[6].PixelData[:10]
    else:
        del datasets[6][damage]
    stack = stack_of(datasets)
    assert not stack.gap_free
    assert scan_of(stack).spacing[0] == pytest.approx(5)
    assert (np.delete(pixels_of(stack), 6, 0) == np.delete(VOLUME, 6, 0)).all()


@pytest.mark.parametrize(
    "extra",
    [
        lambda d: as_new_series(copy.deepcopy(d[3:5])),
        lambda d: more(d, EchoTime=80),
        lambda d: more(d, ImageType=["ORIGINAL", "PRIMARY", "P"]),
        lambda d: more(d, AcquisitionTime="080000"),
        lambda d: more(d[:1], ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]),
        lambda d: more(d[:3], ImageOrientationPatient=[0, 1, 0, 0, 0, -1]),
    ],
    ids=["doubled", "second echo", "phase", "earlier pass", "localizer", "second stack"],
)
def test_other_images_in_the_series_are_left_out(extra):
    datasets = series_of(VOLUME, EchoTime=5, AcquisitionTime="090000")
    others = extra(datasets)
    stack = stack_of(others + datasets)
    assert (pixels_of(stack) == VOLUME).all()
    assert (stack.gap_free, stack.left_out) == (True, len(others))


def test_a_half_sent_second_pass_is_not_gap_free():
    datasets = series_of(VOLUME, AcquisitionTime="090000")
    assert not stack_of(datasets + more(datasets[:7], AcquisitionTime="100000")).gap_free


def test_a_three_plane_scout_in_one_file_is_a_localizer():
    datasets = series_of(VOLUME[:9])
    changed(datasets[3:6], ImageOrientationPatient=[0, 1, 0, 0, 0, -1])
    changed(datasets[6:], ImageOrientationPatient=[1, 0, 0, 0, 0, -1])
    with pytest.raises(UnsuitableSeriesError) as raised:
        stack_of(enhanced(datasets))
    assert raised.value.reason == "localizer"


def test_a_sphere_is_the_same_at_any_gantry_tilt():
    for degrees in (-15, 0, 15):
        affine = np.array([[0, 0, 1, -30], [0, 1, 0, -30], [1.5, 0, 0, -45], [0, 0, 0, 1.0]])
        affine[1:3, 1] = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        places = np.tensordot(affine[:3, :3], np.indices((60, 60, 60)), 1).T + affine[:3, 3]
        sphere = np.linalg.norm(places - (4, -3, 2), axis=-1).T < 15
        scan = scan_of(stack_of(series_of(sphere, affine)))
        voxels = np.argwhere(scan.pixels)
        assert voxels.mean(0) @ scan.steps + scan.affine[:3, 3] == pytest.approx(
            (4, -3, 2), abs=0.1
        )
        volume = len(voxels) * abs(np.linalg.det(scan.steps))
        assert volume == pytest.approx(4 / 3 * np.pi * 15**3, rel=0.02)


def test_unsigned_ct_is_rescaled_without_wrapping():
    (dataset,) = series_of(np.array([[[0, 24], [1024, 65535]]]), RescaleIntercept=-1024)
    assert frames_of(dataset)[0].pixels().tolist() == [[-1024, -1000], [0, 64511]]


def test_a_tilted_ct_with_uneven_gaps_keeps_every_slice_in_place(data):
    frames = Series.read(sorted((data / "dicom/head-ct-tilted").iterdir())).frames()
    stack = build_stack(main_frames(frames), len(frames))
    assert set(stack.frames) == set(frames)
    for frame in frames:
        own = [k for k, other in enumerate(stack.frames) if other is frame]
        places = [stack.affine[:3] @ (k, 0, 0, 1) for k in own]
        assert np.linalg.norm(places - frame.plane.origin, axis=1).min() < 0.6
    assert np.percentile(pixels_of(stack), 30) == pytest.approx(-1000, abs=30)
