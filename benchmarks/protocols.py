"""What the accuracy benchmarks share."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from models.datasets.cases import FITTED, Case
from models.datasets.loading import read_cases
from models.datasets.splits import settle


def by_patient(data: Path, modality: str = "mr") -> list[Case]:
    return settle(read_cases(data, modality=modality), 42)[0]


def by_image(cases: list[Case]) -> list[Case]:
    """The papers' 80/5/15 split of pictures, drawn from `train` and `val` alone."""
    random = np.random.default_rng(42)
    return [
        case
        if case.whole
        else replace(
            case,
            split=str(random.choice(("train", "val", "test"), p=(0.8, 0.05, 0.15))),
            patient=str(case.path),
        )
        for case in cases
        if case.split in FITTED
    ]


def show(**figures: object) -> None:
    print(json.dumps(figures, default=str), flush=True)
