"""A bundle's networks on a GPU through torch, in half precision and as CUDA graphs."""

import torch
from torch import Tensor, nn

from models.bundle import Bundle
from models.networks.rebuild import rebuilt
from models.runtime import CapturedSession, Replay
from models.scan import Array


class TorchSession(CapturedSession):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self._network = network.to("cuda", torch.float16, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._memory = torch.cuda.graph_pool_handle()

    @torch.no_grad()
    def _capture(self, shape: tuple[int, ...]) -> Replay:
        slot, graph = torch.zeros(shape, device="cuda"), torch.cuda.CUDAGraph()

        def forward() -> list[Tensor]:
            half = slot.to(torch.float16, memory_format=torch.channels_last)
            return [output.float().contiguous() for output in self._network(half)]

        forward()  # kernels are chosen on the first pass, which a capture cannot do
        with torch.cuda.graph(graph, self._memory, capture_error_mode="thread_local"):
            outputs = forward()

        def replay(images: Array) -> list[Array]:
            slot[: len(images)].copy_(torch.from_numpy(images))
            graph.replay()
            return [output[: len(images)].cpu().numpy() for output in outputs]

        return replay


def on_gpu(bundle: Bundle, name: str) -> TorchSession | None:
    return TorchSession(rebuilt(bundle, name)) if torch.cuda.is_available() else None
