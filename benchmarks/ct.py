"""Cross-validates the CT designs by patient, over `train` and `val`.

python -m benchmarks.ct DATA WORK_DIR
"""

import sys
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.protocols import by_patient, show
from benchmarks.recipes import as_measured, shortened
from models.bundle import FINDER
from models.classes import NO_TUMOUR, OTHER_LESION
from models.datasets.cases import Case
from models.datasets.splits import folds
from models.networks.rebuild import rebuilt
from models.training.run import Run
from models.training.samples import samples_of
from models.training.slice_stages import SliceStages

FOLDS = 5


@dataclass(frozen=True)
class FromTheFinder(Run):
    """Starts from the encoder of the shipped MR finder."""

    def untrained(self, name, plan, make, seed):
        voter = super().untrained(name, plan, make, seed)
        weights = rebuilt(self.donor, FINDER).encoder.state_dict()
        weights["conv_stem.weight"] = weights["conv_stem.weight"].repeat(1, 3, 1, 1) / 3
        assert not voter.backbones[0].load_state_dict(weights, strict=False).unexpected_keys
        return voter


_COMPACT = as_measured("ct-compact")
_LARGER = shortened(_COMPACT.changed(partial(replace, backbone="tf_efficientnetv2_b0.in1k")))
DESIGNS = {
    "ct-compact": (_COMPACT, Run),
    "ct-hybrid": (as_measured("ct-hybrid"), Run),
    "efficientnet": (_LARGER, Run),
    "efficientnet-from-finder": (_LARGER, FromTheFinder),
}


def held_out(design: str, fold: list[Case], work: Path) -> list[tuple[Case, np.ndarray]]:
    """Each case that the fold leaves out, with its probabilities."""
    recipe, run = DESIGNS[design]
    stages = SliceStages(recipe, run(fold, work))
    stages.run.begin(recipe)
    samples = [s for case in fold if case.split == "test" for s in samples_of(case)]
    answers = stages.classify(list(stages.stripped(samples)))[1]
    return [(sample.case, answer) for sample, answer in zip(samples, answers, strict=True)]


def cross_validate(design: str, cases: list[Case], work: Path) -> None:
    answers = [
        answer
        for number, fold in enumerate(folds(cases, FOLDS, 42))
        for answer in held_out(design, fold, work / design / str(number))
    ]
    report(design, [case for case, _ in answers], np.array([one[0] for _, one in answers]))


def report(design: str, cases: list[Case], belief: np.ndarray) -> None:
    """A patient's score is that of their most suspicious image."""
    tumour = np.array([case.has_tumour for case in cases])
    scores: dict[str, tuple[bool, float]] = {}
    for case, score in sorted(zip(cases, belief, strict=True), key=lambda pair: pair[1]):
        if case.source == "medpix":
            scores[case.patient] = case.has_tumour, score
    truth, score = map(np.array, zip(*scores.values(), strict=True))
    draws = np.random.default_rng(0).integers(len(truth), size=(500, len(truth)))
    areas = [roc_auc_score(truth[draw], score[draw]) for draw in draws]

    def called(label: str) -> str:
        some = belief[[case.source == "ct-ich" and case.label == label for case in cases]]
        return f"{(some > 0.5).sum()} of {len(some)}, at most {some.max():.2f}"

    show(
        design=design,
        slices_right=round(float(np.mean((belief > 0.5) == tumour)), 3),
        medpix_roc_area=np.round(
            [roc_auc_score(truth, score), *np.percentile(areas, (2.5, 97.5))], 2
        ),
        medpix_tumours_called=f"{(score[truth] > 0.5).sum()} of {truth.sum()}",
        medpix_others_called=f"{(score[~truth] > 0.5).sum()} of {(~truth).sum()}",
        haemorrhages_called=called(OTHER_LESION),
        clear_slices_called=called(NO_TUMOUR),
    )


if __name__ == "__main__":
    for name in DESIGNS:
        cross_validate(name, by_patient(Path(sys.argv[1]), "ct"), Path(sys.argv[2]))
