"""The pipeline against the usual script: SimpleITK, deepbet, eager torch and `grad-cam`."""

from functools import partial
from pathlib import Path

import nibabel
import numpy as np
import SimpleITK as sitk
import torch
from deepbet.bet import BrainExtraction
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget

from benchmarks.eager import Eager
from benchmarks.speed.timing import race, seconds
from models import radiomics
from models.canvas import SIZE, resize
from models.nifti import scan_of
from models.preprocessing import CROP_SIZE, Preprocessing, lesion_crop
from models.readers import Readers
from models.survey import Survey
from worker import start_up
from worker.pipeline import Pipeline, read_volume
from worker.settings import Mode

SERIES = ("gbm-study/t1c", "tumour-3d-t1c")


def read(folder: Path) -> nibabel.Nifti1Image:
    scan = scan_of(sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))))
    return nibabel.Nifti1Image(
        scan.pixels.astype(np.float32), np.diag([-1, -1, 1, 1]) @ scan.affine
    )


def fused(eager: Eager, crops: np.ndarray, textures: np.ndarray) -> torch.Tensor:
    eager.finder, eager.textures = torch.zeros(len(crops), 4).double(), torch.tensor(textures)
    return eager(torch.from_numpy(crops), mirrored=True)


def usual_script(folder: Path, bet: BrainExtraction, eager: Eager) -> None:
    image = read(folder)
    inside = np.asarray(bet.run(image)[1].dataobj) > 0
    grey = (image.get_fdata() * 255 / image.get_fdata().max()).astype(np.uint8)
    everywhere = np.ones((SIZE, SIZE), bool)
    crops = np.stack(
        [
            lesion_crop(resize(cut, SIZE, SIZE), everywhere, everywhere, Preprocessing())
            for cut in grey * inside
        ]
    )
    textures = np.array([radiomics.features(crop) for crop in crops], float)
    with torch.no_grad():
        batches = (slice(i, i + 8) for i in range(0, len(crops), 8))
        answers = torch.cat([fused(eager, crops[some], textures[some]) for some in batches])
    keys = answers[:, -1].argsort()[:3].numpy()
    eager.finder, eager.textures = torch.zeros(3, 4).double(), torch.tensor(textures[keys])
    with GradCAM(eager, [member.features for member in eager.members]) as cam:
        cam(torch.from_numpy(crops[keys]), [ClassifierOutputTarget(0)] * 3)


def main(data: Path, _: Path) -> None:
    pipeline = Pipeline(Readers(device="cpu"), Mode.CLINICAL)
    reader, bet = pipeline.readers["mr"], BrainExtraction(no_gpu=True)
    eager = Eager(reader.bundle)
    start_up.end()
    for folder in (data / "dicom" / name for name in SERIES):
        files = sorted(folder.iterdir())
        race(
            f"{len(files)} slices to verdict and maps, s",
            partial(seconds, partial(pipeline.analyse_series, files)),
            partial(seconds, partial(usual_script, folder, bet, eager)),
            repeats=3,
        )
    race(
        f"Skull stripping of {len(files)} slices, s",
        partial(seconds, partial(Survey, read_volume(files), reader.stripper)),
        partial(seconds, partial(bet.run, read(folder))),
        repeats=3,
    )

    crops = np.random.default_rng(0).normal(size=(16, 2, CROP_SIZE, CROP_SIZE)).astype(np.float32)
    textures = np.array([radiomics.features(crop) for crop in crops], float)

    def ours() -> None:
        reader.ensemble.fuse(reader.ensemble.members.read(crops, np.zeros((16, 4)), textures))

    @torch.no_grad()
    def theirs(batch: int) -> None:
        for start in range(0, 16, batch):
            fused(eager, crops[start : start + batch], textures[start : start + batch])

    best = min((1, 2, 4, 8, 16), key=lambda batch: seconds(partial(theirs, batch)))
    race(
        f"Ensemble, ms a slice (eager in batches of {best})",
        lambda: 1000 * seconds(ours) / 16,
        lambda: 1000 * seconds(partial(theirs, best)) / 16,
    )
