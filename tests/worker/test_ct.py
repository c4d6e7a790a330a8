import subprocess

import numpy as np
import pydicom
import pytest

from dicom_io.frames import Frame
from dicom_io.sequence import Sequence, recognise
from models.datasets.loading import read_cases
from models.files import read_picture
from tests.support.instances import (
    as_new_series,
    changed,
    read_folder,
    repainted,
    save,
    series_of,
    small,
    values_named,
)
from tests.support.servers import dciodvfy_errors, program
from worker.pipeline import Pipeline
from worker.reporting import wording
from worker.reporting.answer import choose
from worker.reporting.objects import Composer
from worker.result import Result
from worker.rules import Kind
from worker.settings import Mode


@pytest.fixture
def ct(data):
    return read_folder(data / "dicom/head-ct-tilted")


@pytest.fixture(scope="module")
def research(pipeline):
    return Pipeline(pipeline.readers, Mode.RESEARCH)


def test_an_unvalidated_model_gives_no_verdict_and_keeps_its_scores(pipeline, ct, tmp_path):
    result = pipeline.analyse_series(save(ct, tmp_path)).result
    assert (result.sequence, result.head, result.model[:3]) == ("ct", True, "ct-")
    assert (result.outcome, result.reason) == ("inconclusive", "model_not_validated")
    assert result.probabilities and not result.shown and not wording.stated_probabilities(result)
    assert "no validated model" in wording.impression(result)


def test_the_result_does_not_depend_on_how_hounsfield_units_are_stored(pipeline, ct, tmp_path):
    first = pipeline.analyse_series(save(ct, tmp_path / "a")).result
    shift = float(ct[0].RescaleIntercept) - 1000
    repainted(ct, lambda _, p: p.clip(-1500) + 1000, RescaleIntercept=shift, PixelPaddingValue=None)
    second = pipeline.analyse_series(save(ct, tmp_path / "b")).result
    assert second.probabilities == pytest.approx(first.probabilities, abs=0.01)


def test_the_soft_tissue_series_answers_for_the_study(pipeline, ct, tmp_path):
    soft = pipeline.analyse_series(save(ct, tmp_path / "soft")).result
    bone = pipeline.analyse_series(save(as_new_series(ct, ConvolutionKernel="BONE"), tmp_path))
    scout = changed(ct[:1], ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    results = [bone.result, pipeline.analyse_series(save(scout, tmp_path / "scout")).result, soft]
    assert [r.reason for r in results[:2]] == ["unsupported_sequence", "localizer"]
    assert choose(results).chosen == 2


@pytest.mark.parametrize(
    ("kernel", "description", "soft"),
    [
        ("STANDARD", "Brain and bone", True), ("H31s", "", True), (["J30s", "3"], "", True),
        ("Hr40f", "", True), ("FC64", "", True), ("UB", "", True), (None, "Head 5mm", True),
        ("BONEPLUS", "Head", False), ("H70h", "", False), (["Hr60f", "3"], "", False),
        ("FC30", "", False), ("YC", "", False), (None, "Schädel Knochenfenster", False),
        ("STANDARD", "CTA head", False),
    ],
)  # fmt: skip
def test_kernels_and_descriptions(kernel, description, soft):
    (image,) = small(1, Modality="CT", ConvolutionKernel=kernel, SeriesDescription=description)
    assert (recognise(Frame(image, None))[0] is Sequence.CT) == soft


def test_a_chest_is_not_a_head(pipeline, data):
    result = pipeline.analyse_file(data / "volumes/chest_ct.nii.gz", Sequence.CT).result
    assert (result.reason, result.head) == ("not_head", False)


def test_a_mass_in_research_mode_makes_valid_objects_without_sizes(research, data, ct, tmp_path):
    case = next(
        c for c in read_cases(data, modality="ct") if (c.label, c.split) == ("glioma", "train")
    )
    shared = {name: ct[0].get(name) for name in ("SOPClassUID", "Modality", "FrameOfReferenceUID")}
    affine = np.array([[0, 0, 0.8, 0], [0, 0.8, 0, 0], [5, 0, 0, 0], [0, 0, 0, 1]])
    series = series_of(np.stack([read_picture(case.path)] * 3), affine, **shared)
    paths = save(series, tmp_path / "in")
    analysis = research.analyse_series(paths)
    (lesion,) = analysis.result.lesions
    assert (lesion.tumour_type, lesion.longest_mm, lesion.outline) == (None, None, ())
    assert lesion.peak and analysis.exhibits.panels[0].layers[..., 2].any()

    sources = {d.SOPInstanceUID: path for d, path in zip(series, paths, strict=True)}
    files = dict(Composer(analysis.result, analysis.exhibits, sources, "seed").files(set(Kind)))
    assert ".seg.dcm" not in files
    for suffix in (".sr.dcm", ".sc.dcm", ".ko.dcm"):
        (tmp_path / suffix).write_bytes(files[suffix])
        assert dciodvfy_errors(tmp_path / suffix) <= dciodvfy_errors(paths[0]), suffix
    assert subprocess.run([program("dsrdump"), "-q", tmp_path / ".sr.dcm"]).returncode == 0
    assert not values_named(pydicom.dcmread(tmp_path / ".sr.dcm"), "Long Axis")


def test_a_haemorrhage_is_no_confident_tumour_and_is_mostly_marked(research, data):
    cases = read_cases(data, modality="ct")
    bleeds = [c for c in cases if (c.label, c.source, c.split) == ("other_lesion", "ct-ich", "val")]
    results = [research.analyse_file(case.path, Sequence.CT).result for case in bleeds]
    assert len(results) == 10 and all(result.outcome != "no_tumour" for result in results)
    assert all(result.probabilities["no_tumour"] > 0.2 for result in results)
    assert sum(result.reason == "uncertain" for result in results) > 5


def test_a_ct_with_nothing_marked_is_not_called_normal():
    result = Result(sequence=Sequence.CT, model="ct", mode=Mode.RESEARCH, outcome="no_tumour")
    assert wording.impression(result) == (
        "No mass detected: this does not mean that the study is normal."
    )
