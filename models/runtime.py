"""Runs a bundle's graphs on the device that was asked for."""

import ctypes
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Literal, cast

import numpy as np
import onnxruntime as ort
import structlog

from models.bundle import Bundle
from models.scan import Array

log = structlog.get_logger()
Device = Literal["auto", "cpu", "cuda"]
Replay = Callable[[Array], list[Array]]
_GPU_RUNTIMES = {
    "models.cuda_runtime": ("onnx",),
    "models.torch_runtime": ("torch", "timm", "onnx"),
}
CPU = "CPUExecutionProvider"
_GPU_BATCHES = (2, 8, 32, 128)
# CUDA graphs belong to the thread that captured them, and have one place for their input.
_CARD = ThreadPoolExecutor(1)
_HALF_PRECISION_ERROR = 0.03
_OUT_OF_MEMORY = ("out of memory", "failed to allocate", "alloc_failed")


class DeviceUnavailableError(Exception):
    """A GPU was demanded and cannot be used."""


class Session(ABC):
    def __init__(self, device: Device) -> None:
        self.device, self.batch = device, _GPU_BATCHES[-1]

    @abstractmethod
    def run(self, *inputs: Array) -> list[Array]: ...

    def map(self, images: Sequence[Array] | Array) -> list[Array]:
        """Each output for all of `images`, on a GPU in batches that shrink if memory runs out."""
        if self.device == "cpu":
            # Small networks use cores far better side by side than by sharing out each layer.
            each = _threads().map(lambda x: self.run(np.asarray(x, np.float32)[None]), images)
            return _joined(each)
        batches, done = [], 0
        while done < len(images):
            batch = np.asarray(images[done : done + self.batch], np.float32)
            try:
                batches.append(self.run(batch))
            except Exception as error:  # neither runtime has one class for this
                if len(batch) == 1 or not any(x in str(error).lower() for x in _OUT_OF_MEMORY):
                    raise
                self.batch = len(batch) // 2
            else:
                done += len(batch)
        return _joined(batches)


def _joined(batches: Iterable[list[Array]]) -> list[Array]:
    return [np.concatenate(parts) for parts in zip(*batches, strict=True)]


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(len(os.sched_getaffinity(0)))


class OnnxSession(Session):
    def __init__(self, graph: bytes) -> None:
        super().__init__("cpu")
        self._session = ort.InferenceSession(graph, quiet_options(), [CPU])
        self._inputs = [node.name for node in self._session.get_inputs()]
        self.image_shape = self._session.get_inputs()[0].shape[1:]

    def run(self, *inputs: Array) -> list[Array]:
        return list(self._session.run(None, dict(zip(self._inputs, inputs, strict=True))))


def quiet_options() -> ort.SessionOptions:
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return options


class CapturedSession(Session):
    """Replays a CUDA graph. Batches are padded to a few sizes, each captured once."""

    def __init__(self) -> None:
        super().__init__("cuda")
        self._replays: dict[tuple[int, ...], Replay] = {}

    @abstractmethod
    def _capture(self, shape: tuple[int, ...]) -> Replay: ...

    def run(self, *inputs: Array) -> list[Array]:
        return _CARD.submit(self._replay, *inputs).result()

    def _replay(self, images: Array) -> list[Array]:
        shape = (next(size for size in _GPU_BATCHES if size >= len(images)), *images.shape[1:])
        if shape not in self._replays:
            self._replays[shape] = self._capture(shape)
        return self._replays[shape](images)


def open_session(bundle: Bundle, name: str, device: Device) -> Session:
    """On a GPU through the first runtime that can use it, and there agrees with the CPU."""
    on_cpu = OnnxSession(bundle.graph(name))
    for runtime, needs in _GPU_RUNTIMES.items() if device != "cpu" and has_gpu() else ():
        try:
            if all(map(find_spec, needs)) and (gpu := import_module(runtime).on_gpu(bundle, name)):
                check_agreement(gpu, on_cpu)
                return cast(Session, gpu)
        except Exception as error:  # drivers and their libraries fail in many ways
            log.warning("GPU not used", network=name, runtime=runtime, cause=str(error)[:300])
    if device == "cuda":
        raise DeviceUnavailableError(
            "device is set to cuda, but no GPU can be used; install the NVIDIA driver and "
            "the `gpu` extra, or set device to auto"
        )
    return on_cpu


def check_agreement(session: Session, reference: OnnxSession) -> None:
    """Several inputs in turn, since a CUDA graph that has gone wrong repeats an earlier answer."""
    shape = [extent if isinstance(extent, int) else 128 for extent in reference.image_shape]
    for images in np.random.default_rng(0).random((3, 2, *shape), np.float32):
        for ours, right in zip(session.map(images), reference.map(images), strict=True):
            if not np.abs(ours - right).max() <= _HALF_PRECISION_ERROR * np.abs(right).max():
                raise DeviceUnavailableError("its answers differ from the CPU's")


def has_gpu() -> bool:
    try:
        return bool(ctypes.CDLL("libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False
