"""A bundle's networks on a GPU through ONNX Runtime, in half precision and as CUDA graphs."""

from functools import cache
from tempfile import NamedTemporaryFile

import numpy as np
import onnx
import onnxruntime as ort
from onnxruntime.transformers.float16 import convert_float_to_float16

from models.bundle import Bundle
from models.runtime import CPU, CapturedSession, Replay, quiet_options
from models.scan import Array

_CUDA, _MEMORY = "CUDAExecutionProvider", "cuda"
_SETTINGS = {
    "enable_cuda_graph": 1,
    "prefer_nhwc": 1,
    "cudnn_conv_algo_search": "HEURISTIC",
    "arena_extend_strategy": "kSameAsRequested",
}
_PROBE = '<ir_version: 9, opset_import: ["": 20]> probe (float[1] x) => (float[1] y) {y = Relu(x)}'


class CudaSession(CapturedSession):
    def __init__(self, graph: bytes) -> None:
        super().__init__()
        self._graph = graph

    def _capture(self, shape: tuple[int, ...]) -> Replay:
        session = _on_cuda(in_half_precision(self._graph, shape))
        session.disable_fallback()
        padded, binding = np.zeros(shape, np.float32), session.io_binding()
        slot = ort.OrtValue.ortvalue_from_numpy(padded, _MEMORY)
        binding.bind_ortvalue_input(session.get_inputs()[0].name, slot)
        outputs = []
        for end in session.get_outputs():
            outputs.append(
                ort.OrtValue.ortvalue_from_shape_and_type(end.shape, np.float32, _MEMORY)
            )
            binding.bind_ortvalue_output(end.name, outputs[-1])

        def replay(images: Array) -> list[Array]:
            if (count := len(images)) < len(padded):
                padded[:count], images = images, padded
            slot.update_inplace(np.ascontiguousarray(images))
            session.run_with_iobinding(binding)
            return [output.numpy()[:count].copy() for output in outputs]

        return replay


def in_half_precision(graph: bytes, shape: tuple[int, ...]) -> bytes:
    """The graph for one shape of input, so that nothing is left for the CPU to work out.

    Batch norms are folded into the weights first, as their variances need full precision.
    """
    model = onnx.load_from_string(graph)
    for extent, size in zip(model.graph.input[0].type.tensor_type.shape.dim, shape, strict=True):
        extent.dim_value = size
    options = quiet_options()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with NamedTemporaryFile(suffix=".onnx") as folded:
        options.optimized_model_filepath = folded.name
        ort.InferenceSession(model.SerializeToString(), options, [CPU])
        model = convert_float_to_float16(onnx.load(folded.name), keep_io_types=True)
    return bytes(model.SerializeToString())


def _on_cuda(graph: bytes) -> ort.InferenceSession:
    return ort.InferenceSession(graph, quiet_options(), [(_CUDA, _SETTINGS)])


@cache
def _usable() -> bool:
    """Without its libraries, ONNX Runtime turns to the CPU and raises nothing."""
    if _CUDA not in ort.get_available_providers():
        return False
    ort.preload_dlls()
    return _CUDA in _on_cuda(onnx.parser.parse_model(_PROBE).SerializeToString()).get_providers()


def on_gpu(bundle: Bundle, name: str) -> CudaSession | None:
    return CudaSession(bundle.graph(name)) if _usable() else None
