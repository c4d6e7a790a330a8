import subprocess

import highdicom as hd
import pytest

from tests.support.instances import values_named
from tests.support.processes import started
from tests.support.servers import dciodvfy_errors, free_port, orthanc, program

GLIOMA, LEFT = "393564001", "7771000"
SERIES = ["t1c", "t1", "t2", "flair", "adc", "tumour-mask"]


@pytest.mark.parametrize(
    "order",
    [SERIES, pytest.param(SERIES[::-1], marks=pytest.mark.installed)],
    ids=["contrast-first", "contrast-last"],
)
def test_a_study_gets_one_report(order, data, t1c, tmp_path):
    port = free_port()
    with (
        orthanc(tmp_path / "pacs", port) as pacs,
        started(
            tmp_path,
            port=port,
            allow="PACS@127.0.0.1",
            bind="127.0.0.1",
            destination=pacs.destination,
        ) as node,
    ):
        for name in order:
            pacs.route([pacs.upload(data / "dicom/gbm-study" / name)])
        node.settled(6)
        # A PACS that routes everything sends the study again, now with the results in it.
        (study,) = pacs.call("/studies")
        pacs.route([study])
        rows = node.settled(8)
        results = pacs.results()
        assert len(pacs.call("/series")) == 8

    assert [row["reason"] for row in rows[:2]] == ["own_result"] * 2
    assert not [row for row in rows if row["outcome"] == "no_tumour"]
    (document,) = [result for result in results if result.Modality == "SR"]
    captures = [result for result in results if result is not document]
    assert len(captures) > 1
    assert len({capture.SeriesInstanceUID for capture in captures}) == 1
    assert values_named(document, "Finding") == [GLIOMA, GLIOMA]
    assert values_named(document, "Laterality") == [LEFT]

    inherited = dciodvfy_errors(t1c[0].filename)
    for result in results:
        for keyword in ("StudyInstanceUID", "PatientID", "PatientName", "StudyDescription"):
            assert result[keyword].value == t1c[0][keyword].value
        assert result.SeriesNumber > max(int(row["series_number"]) for row in rows[2:])
        result.save_as(tmp_path / "result.dcm")
        assert dciodvfy_errors(tmp_path / "result.dcm") <= inherited

    document.save_as(tmp_path / "sr.dcm")
    dump = subprocess.run([program("dsrdump"), tmp_path / "sr.dcm"], capture_output=True, text=True)
    assert (dump.returncode, dump.stderr) == (0, "")
    assert "Glioma" in dump.stdout
    (lesion,) = hd.sr.srread(tmp_path / "sr.dcm").content.get_planar_roi_measurement_groups()
    assert lesion.finding_type.value == GLIOMA
    assert lesion.roi.ContentSequence[0].referenced_sop_instance_uid in {
        i.SOPInstanceUID for i in t1c
    }

    (analysed,) = [row["id"] for row in rows if row["sequence"] == "mr-t1c"]
    for event in ("receiving", "analysed", "report written", "delivered"):
        assert analysed in {line["series"] for line in node.events(event)}
    log = node.log.read_text()
    assert not [word for word in ("Gbm-Study", "PGBM", t1c[0].StudyInstanceUID) if word in log]


@pytest.mark.installed
def test_whole_heads(data, tmp_path):
    port, names = free_port(), ["tumour-3d-t1c", "volunteer-3d-t1-sagittal", "enhanced-mr-t1"]
    with (
        orthanc(tmp_path / "pacs", port) as pacs,
        started(
            tmp_path,
            port=port,
            destination=pacs.destination,
            other_quiet_seconds=1,
            study_quiet_seconds=1,
        ) as node,
    ):
        for name in names:
            pacs.route([pacs.upload(data / "dicom" / name)])
        rows = node.settled(3)[::-1]
        documents = [result for result in pacs.results() if result.Modality == "SR"]
    assert [(row["outcome"], row["reason"]) for row in rows] == [
        ("tumour", None),
        *[("inconclusive", "no_contrast")] * 2,
    ]
    assert sorted(bool(values_named(document, "Finding")) for document in documents) == [
        False,
        False,
        True,
    ]
