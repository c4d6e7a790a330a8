import numpy as np
import pytest

from models import cuda_runtime, runtime
from models.bundle import SHIPPED, STRIPPER, Bundle
from models.readers import open_reader
from models.runtime import Session, open_session
from worker.pipeline import read_volume


class Cramped(Session):
    def run(self, images):
        if len(images) > 5:
            raise RuntimeError("CUDA out of memory")
        return [1 / images.astype(int).item(0) * 0 + 2 * images]


def test_batches_shrink_when_memory_runs_out():
    session, images = Cramped("cuda"), np.arange(1.0, 41)
    assert np.array_equal(session.map(images)[0], 2 * images)
    assert session.batch == 5


def test_another_failure_is_not_mistaken_for_that():
    with pytest.raises(ZeroDivisionError):
        Cramped("cuda").map(np.zeros(4))


@pytest.fixture
def stand_in_gpu(monkeypatch):
    """The GPU's graphs, padding and bindings, run by ONNX Runtime's CPU provider."""
    monkeypatch.setattr(runtime, "has_gpu", lambda: True)
    monkeypatch.setattr(runtime, "_GPU_RUNTIMES", {"models.cuda_runtime": ()})
    monkeypatch.setattr(runtime, "_GPU_BATCHES", (2, 8))
    monkeypatch.setattr(cuda_runtime, "_usable", lambda: True)
    for name, value in {"_CUDA": runtime.CPU, "_MEMORY": "cpu", "_SETTINGS": {}}.items():
        monkeypatch.setattr(cuda_runtime, name, value)


def test_half_precision_in_padded_batches_reads_a_series_alike(stand_in_gpu, reader, data):
    scan = read_volume((data / "dicom/gbm-study/t1c").iterdir())
    (ours,), (right,) = (r.read(scan).lesions for r in (open_reader(reader.bundle, "cuda"), reader))
    assert ours.probabilities == pytest.approx(right.probabilities, abs=0.005)
    assert ours.size.volume_ml == pytest.approx(right.size.volume_ml, rel=0.01)


@pytest.mark.parametrize("fault", ["stale", "nan", "raises"])
def test_a_gpu_that_goes_wrong_is_not_used(fault, stand_in_gpu, monkeypatch):
    run, answers = cuda_runtime.CudaSession.run, []

    def faulty(session, images):
        answers.append([answer.copy() for answer in run(session, images)])
        if fault == "raises":
            raise RuntimeError("CUDNN_STATUS_NOT_SUPPORTED")
        return answers[0] if fault == "stale" else [np.nan * x for x in answers[-1]]

    bundle = Bundle.open(SHIPPED)
    assert open_session(bundle, STRIPPER, "auto").device == "cuda"
    monkeypatch.setattr(cuda_runtime.CudaSession, "run", faulty)
    assert open_session(bundle, STRIPPER, "auto").device == "cpu"
    with pytest.raises(runtime.DeviceUnavailableError):
        open_session(bundle, STRIPPER, "cuda")
