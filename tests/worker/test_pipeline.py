"""Whole series through the shipped bundle, stored in every way."""

import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from dicom_io.derived import encode
from dicom_io.series import MAX_IMAGES
from models.files import read_scan
from models.scan import Scan
from tests.support.instances import changed, enhanced, repainted, restored, save, series_of, small
from worker.pipeline import Pipeline, read_volume
from worker.reporting.pages import OUTLINE, draw_pages
from worker.rules import SequenceRule


def analysed(pipeline, datasets, folder):
    return pipeline.analyse_series(save(datasets, folder))


@pytest.fixture(scope="module")
def clean(pipeline, data):
    return pipeline.analyse_series((data / "dicom/gbm-study/t1c").iterdir()).result


def per_slice_rescale(datasets):
    repainted(datasets, lambda index, pixels: 2 * pixels - 100 * index)
    for index, dataset in enumerate(datasets):
        dataset.RescaleSlope, dataset.RescaleIntercept = 0.5, 50 * index
    return datasets


def padded(datasets):
    repainted(datasets, lambda _, pixels: np.where(pixels == 0, -2000, pixels))
    for dataset in datasets:
        dataset.add_new("PixelPaddingValue", "SS", -2000)
    return datasets


@pytest.mark.parametrize(
    "store",
    [
        lambda d: enhanced(d[::-1]),
        lambda d: repainted(d, lambda _, p: 30000 - p, PhotometricInterpretation="MONOCHROME1"),
        per_slice_rescale,
        padded,
    ],
    ids=["enhanced", "MONOCHROME1", "rescale", "padding"],
)
def test_the_result_is_the_clean_series(store, clean, pipeline, t1c, tmp_path):
    result = analysed(pipeline, store(t1c), tmp_path).result
    assert (result.outcome, result.tumour_type, result.complete) == ("tumour", "glioma", True)
    assert result.probabilities == pytest.approx(clean.probabilities, abs=0.01)
    assert result.lesions[0].volume_ml == pytest.approx(clean.lesions[0].volume_ml, rel=0.02)


@settings(max_examples=10)
@given(
    in_plane=st.permutations([1, 2]),
    flips=st.sets(st.integers(0, 2)),
    mirrored=st.booleans(),
    turn=st.tuples(*[st.integers(-15, 15)] * 3),
    position=st.sampled_from(["HFS", "FFS", "HFP"]),
    random=st.randoms(),
)
def test_left_is_left_however_it_was_stored(
    pipeline, data, tmp_path_factory, in_plane, flips, mirrored, turn, position, random
):
    scan = read_scan(data / "volumes/pgbm001_1.nii.gz")
    truth = read_scan(data / "volumes/pgbm001_1_lesion.nii.gz").pixels
    offset = (np.argwhere(truth).mean(0) - np.argwhere(scan.pixels > 40).mean(0)) @ scan.steps
    on_the_left = (offset[0] > 0) != mirrored
    moved = np.diag([-1.0 if mirrored else 1.0, 1, 1, 1])
    moved[:3, :3] = Rotation.from_euler("xyz", turn, degrees=True).as_matrix() @ moved[:3, :3]
    moved[0, 3] = 150
    stored = restored(Scan(scan.pixels, moved @ scan.affine), (0, *in_plane), flips)
    datasets = series_of(stored.pixels, stored.affine, PatientPosition=position)
    random.shuffle(datasets)
    analysis = analysed(pipeline, datasets, tmp_path_factory.mktemp("series"))

    lesion = analysis.result.lesions[0]
    assert lesion.side == ("left" if on_the_left else "right")
    summary = draw_pages(analysis.result, analysis.exhibits.panels, [], False)[0]
    columns = np.nonzero((summary.pixels == OUTLINE).all(2))[1]
    assert summary.orientation == "LP"
    assert (columns.mean() > 256) == on_the_left
    (key,) = [d for d in datasets if lesion.key_images[0].sop_instance_uid == d.SOPInstanceUID]
    marked = restored(Scan(truth, scan.affine), (0, *in_plane), flips).pixels[
        key.InstanceNumber - 1
    ]
    assert np.linalg.norm(np.mean(lesion.outline, 0) - np.argwhere(marked).mean(0)[::-1]) < 15


@pytest.mark.parametrize("order", [(1, 0, 2), (2, 1, 0)], ids=["coronal", "sagittal"])
def test_a_3d_series_reads_alike_in_any_plane(order, pipeline, data, tmp_path):
    paths = list((data / "dicom/tumour-3d-t1c").iterdir())
    scan = restored(read_volume(paths), order, [0])
    first = pipeline.analyse_series(paths).result.lesions[0]
    other = analysed(pipeline, series_of(scan.pixels, scan.affine), tmp_path).result.lesions[0]
    assert (other.side, other.tumour_type) == (first.side, first.tumour_type)
    assert other.volume_ml == pytest.approx(first.volume_ml, rel=0.05)


@pytest.mark.parametrize(
    ("part", "reason"),
    [
        (lambda d: d, None),
        (lambda d: d[: len(d) * 6 // 10], "partial_coverage"),
        (lambda d: d[len(d) // 2 :], "partial_coverage"),
        (lambda d: d[:50] + d[52:], "missing_slices"),
        (lambda d: changed(d, SeriesDescription="T1"), "no_contrast"),
        (lambda d: repainted(d, lambda _, pixels: pixels * 0), "not_head"),
    ],
)
def test_only_a_whole_enhanced_brain_is_cleared(part, reason, pipeline, healthy, tmp_path):
    result = analysed(pipeline, part(healthy), tmp_path).result
    assert result.reason == reason
    assert (result.outcome == "no_tumour") == (reason is None)


def test_a_site_s_rule_names_its_own_sequence(pipeline, t1c, tmp_path):
    changed(t1c, SeriesDescription="Mask-Nav 7", ContrastBolusAgent=None, ContrastBolusVolume=None)
    assert analysed(pipeline, t1c, tmp_path).result.reason == "derived"
    rule = SequenceRule(when={"SeriesDescription": r"^mask-nav \d"}, sequence="mr-t1c")
    result = analysed(
        Pipeline(pipeline.readers, pipeline.mode, rules=(rule,)), t1c, tmp_path
    ).result
    assert (result.tumour_type, result.recognised_by) == ("glioma", "sequence rule 1")


def test_a_series_past_a_limit_is_refused_before_it_is_decoded(pipeline, tmp_path):
    giant = small(Rows=65535, Columns=65535, BodyPartExamined="HEAD")
    (path, *_) = save(small(BodyPartExamined="HEAD"), tmp_path / "many")
    many = [path, *(tmp_path / "never opened" for _ in range(MAX_IMAGES))]
    for analysis in (analysed(pipeline, giant, tmp_path), pipeline.analyse_series(many)):
        assert (analysis.result.reason, analysis.result.head) == ("too_large", True)


@settings(max_examples=150)
@given(changes=st.lists(st.tuples(st.integers(132, 1400), st.integers(0, 255)), max_size=6))
def test_a_damaged_header_gets_an_outcome(pipeline, tmp_path_factory, changes):
    folder = tmp_path_factory.mktemp("fuzzed")
    paths = save(copy.deepcopy(_SAMPLE), folder)
    content = bytearray(encode(_SAMPLE[1]))
    for place, value in changes:
        content[132 + place % (len(content) - 132)] = value
    paths[1].write_bytes(content)
    assert pipeline.analyse_series(paths).result.outcome == "not_assessed"


_SAMPLE = small(EchoTime=5, RepetitionTime=500, ImageType=["ORIGINAL", "PRIMARY"], RescaleSlope=1)


def test_a_lesion_is_found_on_slices_where_the_stripper_sees_no_brain(reader, data, monkeypatch):
    scan = read_scan(data / "volumes/pgbm019_1.nii.gz")
    truth = read_scan(data / "volumes/pgbm019_1_lesion.nii.gz").pixels > 0
    strip, blind = reader.stripper.strip, scan.cuts(0, truth).any((1, 2))
    monkeypatch.setattr(reader.stripper, "strip", lambda c: strip(c) * ~blind[:, None, None])
    assert truth[tuple(reader.read(scan).candidates[0].voxels.T)].mean() > 0.3


def test_a_normal_pituitary_and_a_grazed_tentorium_are_not_called_tumours(reader, data):
    findings = reader.read(read_scan(data / "volumes/pgbm019_2.nii.gz"))
    assert [lesion.tumour_type for lesion in findings.lesions] == ["glioma"]
