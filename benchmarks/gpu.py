"""Checks the GPU against the CPU, and times it against eager torch. It needs no data.

python -m benchmarks.gpu
"""

import statistics
import timeit
from collections.abc import Callable

import numpy as np
import torch

from benchmarks.eager import Eager
from models.bundle import SHIPPED, SHIPPED_CT, Bundle
from models.lesion_reader import LesionReader
from models.scan import Scan
from models.search import Cut, Search
from models.slice_reader import SliceReader
from models.survey import Survey
from worker.demo.phantom import SPACING, phantom_pixels

BATCHES = (3, 16, 64)


def timed(work: Callable[[], object], per: int = 1) -> tuple[float, str]:
    times = [1000 * t / per for t in timeit.repeat(work, number=1, repeat=12)[3:]]
    median = statistics.median(times)
    return median, f"{median:.2f} ms ({min(times):.2f} to {max(times):.2f})"


def check(cpu: LesionReader, gpu: LesionReader, scan: Scan) -> None:
    (ours,), (theirs,) = gpu.read(scan).lesions, cpu.read(scan).lesions
    gap = max(abs(ours.probabilities[name] - p) for name, p in theirs.probabilities.items())
    volume = abs(ours.size.volume_ml / theirs.size.volume_ml - 1)
    heats = ({key.index: key.heat for key in lesion.key_slices} for lesion in (ours, theirs))
    first, second = (heat[theirs.key_slices[0].index] for heat in heats)
    heat = np.abs(first - second).max()
    print(f"Against the CPU: probabilities {gap:.4f}, volume {volume:.2%}, Grad-CAM {heat:.3f}")
    assert ours.tumour_type == theirs.tumour_type and gap < 0.01 and volume < 0.02 and heat < 0.1

    canvases = Survey(scan, cpu.stripper).drawn
    ct = [
        SliceReader(Bundle.open(SHIPPED_CT), device).classifier.classify(
            canvases, [canvas > 0 for canvas in canvases]
        )
        for device in ("cpu", "cuda")
    ]
    print(f"The CT classifier against the CPU: probabilities {np.abs(ct[0] - ct[1]).max():.4f}")
    assert np.abs(ct[0] - ct[1]).max() < 0.05


def time_ensemble(reader: LesionReader, scan: Scan) -> None:
    """Both sides start from crops in the host's memory, and end with answers and maps there."""
    key = reader.read(scan).lesions[0].key_slices[0]
    search = Search(Survey(scan, reader.stripper), reader.finder)
    (view,) = search.views([Cut(0, scan.stored_index(0, key.index), scan.hung_slice(key.outline))])
    ensemble, eager = reader.ensemble, Eager(reader.bundle).cuda()
    features = []
    for member in eager.members:
        member.features.register_forward_hook(lambda _, __, output: features.append(output))
    for batch in BATCHES:
        inputs = ensemble.members.prepare([view] * batch)

        def ours(inputs=inputs):
            opinions = ensemble.members.read(*inputs)
            return ensemble.fuse(opinions), ensemble.class_activation(opinions, 0)

        def theirs(inputs=inputs):
            crops, eager.finder, eager.textures = (torch.from_numpy(x).cuda() for x in inputs)
            features.clear()
            fused = eager(crops, mirrored=True)
            gradients = torch.autograd.grad(fused[:, 0].sum(), features)
            pairs = zip(gradients, features, strict=True)
            return fused.cpu(), [(g.mean((2, 3), True) * x).sum(1).cpu() for g, x in pairs]

        (mine, shown), (peer, peer_shown) = timed(ours, batch), timed(theirs, batch)
        print(f"Ensemble with Grad-CAM, a slice in {batch}: {shown}, eager {peer_shown}", end="")
        print(f", ratio {peer / mine:.1f}")
    print("Crop and radiomics, on the CPU:", timed(lambda: ensemble.members.prepare([view]))[1])


if __name__ == "__main__":
    phantom = Scan(phantom_pixels(), np.diag([*SPACING, 1.0])[[2, 1, 0, 3]])
    readers = [LesionReader(Bundle.open(SHIPPED), device) for device in ("cpu", "cuda")]
    print(torch.cuda.get_device_name(), "through", type(readers[1].finder.session).__name__)
    check(*readers, phantom)
    time_ensemble(readers[1], phantom)
    for reader in readers:
        seconds = timed(lambda reader=reader: reader.read(phantom))[1]
        print(f"{len(phantom.pixels)} slices to findings on {reader.device}: {seconds}")
