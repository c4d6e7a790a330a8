"""Trains slice recipes on the public pictures, split by patient and by image, and scores them.

python -m benchmarks.recipes DATA WORK_DIR RECIPE...
python -m benchmarks.recipes --time RECIPE...

The score is the share of slices whose likeliest class is right. Without a GPU the recipes that
train a network are shortened. `shipped` in place of a recipe scores the shipped bundle.
"""

import sys
import timeit
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.protocols import by_image, by_patient, show
from models.bundle import SHIPPED, Bundle
from models.canvas import SIZE
from models.classes import CLASSES
from models.classifier import head_input
from models.datasets.cases import HELD_OUT, Case
from models.evaluation.metrics import mean_by_patient
from models.networks.voter import Voter
from models.readers import open_reader
from models.runtime import OnnxSession
from models.training.export import export
from models.training.loop import DEVICE
from models.training.plans import Network, SliceRecipe
from models.training.recipes import RECIPES
from models.training.run import Run
from models.training.samples import Sample, samples_of
from models.training.slice_stages import SliceStages
from models.training.voters import class_of

# The published figures were measured without these weights, which could not be downloaded.
MISSING = ("convnextv2", "levit", "mobilevitv2", "resnet101", "legacy_xception", "googlenet")
STAND_INS = {
    "resnet101.a1_in1k": "resnet50.a1_in1k",
    "legacy_xception": "inception_v3.tv_in1k",
    "alexnet": "resnet18.a1_in1k",
}
SHORT_SIZE, SHORT_LENGTH, VOTERS_BATCH = 128, 1 / 8, 10
LONGER = {
    "rapidnet": 1,
    "adaptovision": 1 / 2,
    "cnn-ensemble": 1 / 4,
    "vit-ensemble": 1 / 4,
    "parallel-integration": 1 / 4,
}


def as_measured(name: str) -> SliceRecipe:
    """Frozen layers get a stand-in for missing weights. Others learn from scratch."""

    def change(plan: Network) -> Network:
        if plan.steps and plan.learns == 1:
            return replace(plan, pretrained=plan.pretrained and not plan.name.startswith(MISSING))
        return replace(
            plan, backbone="+".join(STAND_INS.get(x, x) for x in plan.backbone.split("+"))
        )

    return RECIPES[name].changed(change)


def shortened(recipe: SliceRecipe, length: float = SHORT_LENGTH) -> SliceRecipe:
    """What two cores can train: smaller images, and a share of the steps."""

    def change(plan: Network) -> Network:
        batch = VOTERS_BATCH if recipe.head == "majority" else plan.batch
        patience = plan.patience if length == 1 else None
        return replace(plan.scaled(length), size=SHORT_SIZE, batch=batch, patience=patience)

    return replace(recipe.changed(change), view=replace(recipe.view, size=SHORT_SIZE))


def stages_of(name: str, protocol: str, cases: list[Case], work: Path) -> SliceStages:
    recipe = as_measured(name)
    if DEVICE.type == "cpu" and any(plan.steps for plan in recipe.members):
        recipe = shortened(recipe, LONGER.get(name, SHORT_LENGTH))
    run = Run(by_image(cases) if protocol == "image" else cases, work / protocol / name)
    run.begin(recipe)
    return SliceStages(recipe, run)


def score(
    cases: list[Case],
    classes: tuple[str, ...],
    likeliest: Callable[[list[Sample]], Iterable[int]],
    **names: str,
) -> None:
    for split in HELD_OUT:
        held = (c for c in cases if c.split == split and (split == "test" or c.sequence == "t1c"))
        if samples := [s for c in held for s in samples_of(c) if class_of(s, classes) is not None]:
            right = [
                (sample.case.patient, answer == class_of(sample, classes))
                for sample, answer in zip(samples, likeliest(samples), strict=True)
            ]
            show(**names, split=split, right=mean_by_patient(right))


def score_trained(name: str, protocol: str, stages: SliceStages) -> None:
    def likeliest(samples: list[Sample]) -> Iterable[int]:
        return stages.classify(list(stages.stripped(samples)))[1].argmax(1)

    score(stages.run.cases, stages.recipe.classes, likeliest, recipe=name, protocol=protocol)


def score_shipped(cases: list[Case]) -> None:
    reader = open_reader(Bundle.open(SHIPPED))

    def likeliest(sample: Sample) -> int:
        answer = reader.read(sample.case.scan()).probabilities
        return CLASSES.index(max(answer, key=answer.get)) if answer else -1

    score(cases, CLASSES, partial(map, likeliest), recipe="shipped", protocol="patient")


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
        pictures = by_patient(Path(sys.argv[1]) / "mr-slices")
        for recipe in sys.argv[3:]:
            if recipe == "shipped":
                score_shipped(pictures)
                continue
            for split_by in ("patient", "image"):
                trained = stages_of(recipe, split_by, pictures, Path(sys.argv[2]))
                score_trained(recipe, split_by, trained)
