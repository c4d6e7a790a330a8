"""Trains recipes on the public pictures, split by patient and by image, and scores them.

python -m benchmarks.recipes DATA WORK_DIR RECIPE...
python -m benchmarks.recipes --time RECIPE...

The score is the share of slices whose likeliest class is right.
"""

import sys
import timeit
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
import torch

from benchmarks.protocols import by_image, by_patient, show, with_shipped_stripper
from models.bundle import FINDER
from models.canvas import SIZE
from models.classes import CLASSES
from models.classifier import head_input
from models.datasets.cases import HELD_OUT, Case
from models.evaluation.metrics import mean_by_patient
from models.networks.rebuild import rebuilt
from models.networks.voter import Voter
from models.readers import open_reader
from models.runtime import OnnxSession
from models.training.assembly import assemble
from models.training.export import export
from models.training.plans import Network, Recipe, SliceRecipe
from models.training.recipes import RECIPES
from models.training.run import Run
from models.training.samples import Sample, samples_of
from models.training.slice_stages import SliceStages
from models.training.stages import Stages
from models.training.voters import class_of

# The published figures were measured without these weights, which could not be downloaded.
MISSING = ("convnextv2", "levit", "mobilevitv2", "resnet101", "legacy_xception", "googlenet")
STAND_INS = {
    "resnet101.a1_in1k": "resnet50.a1_in1k",
    "legacy_xception": "inception_v3.tv_in1k",
    "alexnet": "resnet18.a1_in1k",
}
LESION_LENGTH_BY_IMAGE = 0.25


def as_measured(name: str) -> Recipe:
    """Frozen layers get a stand-in for missing weights. Others learn from scratch."""

    def change(plan: Network) -> Network:
        if plan.steps and plan.learns == 1:
            return replace(plan, pretrained=plan.pretrained and not plan.name.startswith(MISSING))
        return replace(
            plan, backbone="+".join(STAND_INS.get(x, x) for x in plan.backbone.split("+"))
        )

    return RECIPES[name].changed(change)


class BesideTheShipped(Stages):
    """Trains only the networks that the shipped bundle lacks."""

    @cached_property
    def finder(self):
        return rebuilt(self.run.donor, FINDER)

    def member(self, plan):
        donor = self.run.donor
        shipped = plan.name in donor.manifest.members
        return rebuilt(donor, plan.name) if shipped else super().member(plan)


def stages_of(name: str, protocol: str, cases: list[Case], work: Path) -> Stages | SliceStages:
    """Recipes that have networks in common share a folder, and so train them once."""
    recipe = as_measured(name)
    cases = by_image(cases) if protocol == "image" else cases
    if isinstance(recipe, SliceRecipe):
        run = Run([case for case in cases if not case.whole], work / protocol / name)
        run.begin(recipe)
        return SliceStages(recipe, run)
    run = Run(with_shipped_stripper(cases), work / protocol / "lesions")
    run.work.mkdir(parents=True, exist_ok=True)
    if protocol == "patient":
        return BesideTheShipped(recipe, run)
    return Stages(recipe.changed(lambda plan: plan.scaled(LESION_LENGTH_BY_IMAGE)), run)


def judge(name: str, stages: Stages | SliceStages) -> Callable[[list[Sample]], Iterable[int]]:
    """Gives the likeliest class of each slice."""
    if isinstance(stages, SliceStages):
        return lambda samples: stages.classify(list(stages.stripped(samples)))[1].argmax(1)
    bundle = stages.run.donor
    if not (isinstance(stages, BesideTheShipped) and name == bundle.manifest.name):
        bundle = assemble(name, stages, stages.run.work / name)
    reader = open_reader(bundle)

    def likeliest(sample: Sample) -> int:
        answer = reader.read(sample.case.scan()).probabilities
        return CLASSES.index(max(answer, key=answer.get)) if answer else -1

    return lambda samples: map(likeliest, samples)


def score(name: str, protocol: str, stages: Stages | SliceStages) -> None:
    classes, likeliest = getattr(stages.recipe, "classes", CLASSES), judge(name, stages)
    for split in HELD_OUT:
        held = (c for c in stages.run.cases if c.split == split)
        read = (s for c in held if split == "test" or c.sequence == "t1c" for s in samples_of(c))
        if samples := [sample for sample in read if class_of(sample, classes) is not None]:
            right = [
                (sample.case.patient, answer == class_of(sample, classes))
                for sample, answer in zip(samples, likeliest(samples), strict=True)
            ]
            show(recipe=name, protocol=protocol, split=split, right=mean_by_patient(right))


def time_recipe(name: str) -> None:
    """From a canvas to the head's input. Time depends on the design and not on the weights."""
    recipe = as_measured(name)
    example, sessions, parameters = torch.zeros(2, 1, recipe.view.size, recipe.view.size), {}, 0
    for plan in recipe.members:
        voter = Voter(plan.backbone, plan.size, len(recipe.classes) * (plan.steps > 0), False)
        parameters += sum(weights.numel() for weights in voter.parameters())
        if plan.backbone not in sessions:
            sessions[plan.backbone] = OnnxSession(export(voter, example))
    canvas = np.random.default_rng(0).integers(256, size=(SIZE, SIZE), dtype=np.uint8)

    def read() -> None:
        shown = [recipe.view.show(canvas, canvas > 0) for _ in range(2)]
        maps = [sessions[plan.backbone].map(shown)[0] for plan in recipe.members]
        head_input(maps, [plan.graph() for plan in recipe.members], shown, recipe.view)

    milliseconds = 500 * np.median(timeit.repeat(read, number=1, repeat=5))
    show(recipe=name, million_parameters=round(parameters / 1e6, 1), ms=round(milliseconds))


if __name__ == "__main__":
    if sys.argv[1] == "--time":
        for recipe in sys.argv[2:]:
            time_recipe(recipe)
    else:
        everything = by_patient(Path(sys.argv[1]))
        for recipe, split_by in product(sys.argv[3:], ("patient", "image")):
            score(recipe, split_by, stages_of(recipe, split_by, everything, Path(sys.argv[2])))
