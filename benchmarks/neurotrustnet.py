"""Runs of the shipped recipe, shortened to suit a CPU, that answer three questions.

python -m benchmarks.neurotrustnet DATA WORK_DIR

All borrow the shipped stripper, and none is ever shipped.
"""

import sys
from collections import Counter
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from benchmarks.protocols import by_image, by_patient, show
from models.bundle import FINDER
from models.classes import CLASSES, TYPES
from models.datasets.cases import HELD_OUT, Case
from models.evaluation.measures import figures
from models.evaluation.metrics import mean_by_patient
from models.evaluation.readings import Reading, read_all
from models.networks.rebuild import rebuilt
from models.preprocessing import Preprocessing
from models.readers import open_reader
from models.training.assembly import assemble
from models.training.loop import DEVICE
from models.training.members import crop_of
from models.training.plans import LesionRecipe
from models.training.recipes import RECIPES
from models.training.run import Run
from models.training.samples import samples_of
from models.training.stages import Stages
from models.training.stripper import with_crania


class BorrowedFinder(Stages):
    """The shipped finder outlines lesions, with its knowledge of their types erased."""

    @cached_property
    def finder(self):
        finder = rebuilt(self.run.donor, FINDER)
        for weights in finder.kind.parameters():
            weights.data.zero_()
        return finder


def shortened(steps: int) -> LesionRecipe:
    recipe = replace(RECIPES["neurotrustnet-compact"], votes=400)
    return recipe.changed(lambda plan: replace(plan, steps=steps, batch=32))


def _stages(kind: type[Stages], recipe: LesionRecipe, cases: list[Case], work: Path) -> Stages:
    used = [replace(c, brain_mask=None) for c in cases if c.split == "train" or not c.whole]
    stages = kind(recipe, Run(used, work))
    stages.run.begin(recipe)
    return stages


def _readings(stages: Stages, measured: list[Case]) -> list[Reading]:
    bundle = assemble("shortened", stages, stages.run.work / "bundle")
    return read_all(open_reader(bundle), measured)


def split_by_image(cases: list[Case], work: Path) -> None:
    """The paper's protocol, where a patient's slices fall on both sides."""
    cases, recipe = by_image(cases), shortened(300)
    recipe = replace(recipe, finder=replace(recipe.finder, size=160, glance=None, steps=500))
    tests = [case for case in cases if case.split == "test"]
    readings = _readings(_stages(Stages, recipe, cases, work / "by-image"), tests)
    likeliest = [
        CLASSES[np.argmax(r.vector(CLASSES))] == r.case.label for r in readings if r.probabilities
    ]
    show(
        protocol="by image",
        likeliest_class_right=f"{sum(likeliest)} of {len(likeliest)}",
        **{name: figure for name, figure in figures(readings).items() if "slices" in name},
    )


def leave_out(kind: str, cases: list[Case], work: Path) -> None:
    """What becomes of a type that no member, fusion or threshold has seen."""
    tests = [c for c in cases if c.split == "test" and c.label in TYPES and not c.whole]
    others = [case for case in cases if case.label != kind]
    readings = _readings(_stages(BorrowedFinder, shortened(150), others, work / kind), tests)
    for name, unseen in (("unseen", True), ("known", False)):
        outcomes = Counter(
            "typed" if r.verdict.tumour_type else "untyped" if r.called else str(r.verdict.reason)
            for r in readings
            if (r.case.label == kind) == unseen
        )
        show(left_out=kind, slices=name, **outcomes)


@torch.no_grad()
def without(step: str | None, cases: list[Case], work: Path) -> None:
    """MobileNetV3's type for the true outline, or for the shipped finder's where there is none."""
    steps = Preprocessing(**{step: False} if step else {})
    recipe = replace(shortened(150), preprocessing=steps)
    stages = _stages(Stages, recipe, cases, work / f"without-{step}")
    member = stages.member(recipe.cnns[1])
    for split in HELD_OUT:
        held = [c for c in cases if c.split == split and c.sequence == "t1c" and not c.whole]
        samples = [s for c in held if c.label in TYPES for s in samples_of(c)]
        samples = with_crania(stages.stripper, recipe.stripper.size, samples)
        right = []
        for sample in stages.model_labelled(samples) if split == "external" else samples:
            if sample.lesion.any():
                logits = member(torch.from_numpy(crop_of(sample, steps))[None].to(DEVICE))[0]
                right.append((sample.case.patient, TYPES[logits[0, :3].argmax()] == sample.label))
        show(without=step, split=split, right=mean_by_patient(right))


if __name__ == "__main__":
    everything, folder = by_patient(Path(sys.argv[1])), Path(sys.argv[2])
    split_by_image(everything, folder)
    for left_out in TYPES:
        leave_out(left_out, everything, folder)
    for omitted in (None, "strip", "clahe", "z_score"):
        without(omitted, everything, folder)
