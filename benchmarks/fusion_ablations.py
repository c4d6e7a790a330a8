"""The paper's ablations of the fusion, on the votes of a trained bundle's members.

python -m benchmarks.fusion_ablations BUNDLE DATA WORK_DIR

Each fusion is fitted on `val` and scored on the finder's main candidate in each `test` tumour
slice. A slice with no candidate counts as wrong.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.metrics import f1_score

from benchmarks.protocols import by_patient
from models.bundle import Bundle
from models.candidates import group
from models.classes import TYPES
from models.datasets.cases import FLAIR_MASKS, Case
from models.ensemble import BRANCHES
from models.lesion_reader import LesionReader
from models.search import Cut, Search
from models.survey import Survey
from models.training.assembly import votes_of
from models.training.fusion import (
    Votes,
    attend,
    branch_votes,
    fit_attention,
    fit_fusion,
)
from models.training.logistic import fit_logistic
from models.training.recipes import RECIPES
from models.training.run import Run
from models.training.stages import Stages

SEEDS = range(42, 47)


def votes_on(reader: LesionReader, cases: list[Case]) -> tuple[Votes, list[int]]:
    """The votes, and the labels of the slices that had no candidate."""
    views, labels, missed = [], [], []
    for case in cases:
        survey = Survey(case.scan(), reader.stripper)
        search = Search(survey, reader.finder)
        skull, bar = survey.cranium.search_region, reader.bundle.manifest.thresholds.candidate
        found = group(search.lesion_probability, skull, bar) if survey.cranium.is_head else []
        (labels if found else missed).append(TYPES.index(case.label))
        for candidate in found[:1]:
            mask = np.zeros(survey.scan.pixels.shape, bool)
            mask[tuple(search.voxels(candidate).T)] = True
            views += search.views([Cut(0, 0, mask[0])])
    seen = reader.ensemble.members.opinions(views)
    return Votes(
        seen.logits, seen.radiomics, seen.embedding, np.array(labels), np.array(labels)
    ), missed


def main(folder: Path, data: Path, work: Path) -> None:
    bundle, cases = Bundle.open(folder), by_patient(data)
    work.mkdir(parents=True, exist_ok=True)
    train, val = votes_of(
        bundle, Stages(RECIPES[bundle.manifest.name], Run(cases, work, base=bundle))
    )
    slices = [c for c in cases if c.split == "test" and c.label in TYPES and not c.whole]
    test, missed = votes_on(LesionReader(bundle), [c for c in slices if c.source != FLAIR_MASKS])
    fusion = fit_fusion(train, val, bundle.manifest.cnn_voters, 42)
    (known, known_texture), (unseen, texture) = (branch_votes(fusion, v) for v in (val, test))

    def report(name: str, *runs: np.ndarray) -> None:
        truth = [*test.labels, *missed]
        answers = [[*run[:, : len(TYPES)].argmax(1), *[-1] * len(missed)] for run in runs]
        right = [100 * np.mean(np.equal(answer, truth)) for answer in answers]
        f1 = np.mean(
            [f1_score(truth, a, labels=range(len(TYPES)), average="macro") for a in answers]
        )
        spread = f" ({min(right):.1f} to {max(right):.1f})" if len(runs) > 1 else ""
        print(f"| {name} | {np.mean(right):.1f}%{spread} | {f1:.3f} |")

    def mixed(branches: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return softmax(weights) @ branches

    for without in (None, *BRANCHES):
        kept = [i for i, name in enumerate(BRANCHES) if name != without]
        width = 0 if without == "radiomics" else None
        fitted = (
            fit_attention(known[:, kept], known_texture[:, :width], val.labels, s) for s in SEEDS
        )
        runs = [attend(attention, unseen[:, kept], texture[:, :width]) for attention in fitted]
        report(f"AAS without {without}" if without else "AAS", *runs)
    report("Averaging", unseen.mean(1))
    rows = np.arange(len(known))
    weights = minimize(lambda w: -np.log(mixed(known, w)[rows, val.labels]).mean(), np.zeros(3)).x
    report("Weighted averaging", mixed(unseen, weights))
    weight, bias = fit_logistic(known.reshape(len(known), -1), val.labels)
    report("Logistic stacking", unseen.reshape(len(unseen), -1) @ weight.T + bias)
    for index, name in enumerate(BRANCHES):
        report(f"{name} alone", unseen[:, index])
    print(f"{len(missed)} of {len(missed) + len(unseen)} slices had no candidate.")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
