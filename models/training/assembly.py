"""Runs a recipe to a finished bundle."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import structlog
import timm
import torch
from torch import nn

from models.bundle import (
    CARD,
    FINDER,
    FUSION,
    MANIFEST,
    SEEN,
    STRIPPER,
    Bundle,
    Card,
    Manifest,
    Thresholds,
    checksum,
)
from models.ensemble import Members
from models.evaluation.readings import read_all
from models.preprocessing import CROP_SIZE
from models.readers import open_reader
from models.segmentation import Finder, Stripper
from models.training.credits import CREDITS
from models.training.export import export
from models.training.fusion import Votes, collect_votes, fit_fusion
from models.training.plans import Recipe, SliceRecipe
from models.training.run import Run
from models.training.slice_stages import SliceStages
from models.training.stages import Stages
from models.training.thresholds import fit_thresholds

log = structlog.get_logger()
_CONFIRM_ALL = Thresholds(picture_score=0, series_score=0, series_ml=0, type_probability=0)


def train_bundle(name: str, recipe: Recipe, run: Run, out: Path) -> Bundle:
    """The bundle has no evidence yet, so it gives no verdicts until `evaluate --record` has run."""
    run.begin(recipe)
    stages = SliceStages(recipe, run) if isinstance(recipe, SliceRecipe) else Stages(recipe, run)
    return assemble(name, stages, out)


def assemble(name: str, stages: Stages | SliceStages, out: Path) -> Bundle:
    if isinstance(stages, SliceStages):
        bundle = export_classifier(name, stages, out)
    else:
        bundle = export_networks(name, stages, out)
        log.info("fitting the fusion")
        bundle = _add_fusion(bundle, *votes_of(bundle, stages), stages.run.seed)
    log.info("choosing thresholds")
    cases = [case for case in stages.run.cases if case.split == "val"]
    return _amend(bundle, thresholds=fit_thresholds(read_all(open_reader(bundle), cases)))


def export_classifier(name: str, stages: SliceStages, out: Path) -> Bundle:
    recipe, donor = stages.recipe, stages.run.donor
    stripper = donor.manifest.stripper if recipe.modality == "mr" else None
    _, row = next(stages.rows(stages.samples("train")[:1], 1))
    head = export(stages.head, torch.from_numpy(row).repeat(2, 1))
    graphs = {FUSION: head} | ({STRIPPER: donor.graph(STRIPPER)} if stripper else {})
    for plan, member in zip(recipe.members, stages.members, strict=True):
        graphs[plan.name] = export(member, torch.zeros(2, 1, recipe.view.size, recipe.view.size))
    design = {
        "classes": recipe.classes,
        "view": recipe.view,
        "stripper": stripper,
        "members": {plan.name: plan.graph() for plan in recipe.members},
    }
    return _write(name, recipe, stages.run, out, graphs, design)


def export_networks(name: str, stages: Stages, out: Path) -> Bundle:
    recipe = stages.recipe
    graphs = {
        role: export(network, torch.zeros(2, 1, plan.size, plan.size), any_size=True)
        for role, network, plan in (
            (STRIPPER, stages.stripper, recipe.stripper),
            (FINDER, stages.finder, recipe.finder),
        )
    }
    for plan in recipe.members:
        graphs[plan.name] = export(stages.member(plan), torch.zeros(2, 2, CROP_SIZE, CROP_SIZE))
    donor = stages.run.donor.manifest
    design = {
        "preprocessing": recipe.preprocessing,
        "stripper": donor.stripper if stages.borrows_stripper else recipe.stripper.graph(),
        "finder": recipe.finder.graph(),
        "members": {p.name: p.graph("cnn" if p in recipe.cnns else "vit") for p in recipe.members},
    }
    return _write(name, recipe, stages.run, out, graphs, design)


def votes_of(bundle: Bundle, stages: Stages) -> tuple[Votes, Votes]:
    """The exported networks' votes on `train` and on `val`."""
    networks = Stripper(bundle, "auto"), Finder(bundle, "auto"), Members(bundle, "auto")
    voters = {name: value for name, value in bundle.manifest.checksums.items() if name != FUSION}

    def votes(split: str) -> Votes:
        samples = stages.stripped(split)
        count = min(stages.recipe.votes, 4 * len(samples))
        return stages.run.cached(
            f"votes-{split}",
            voters,
            lambda: collect_votes(samples, *networks, count, stages.run.seed),
        )

    return votes("train"), votes("val")


def _add_fusion(bundle: Bundle, train: Votes, val: Votes, seed: int) -> Bundle:
    fusion: nn.Module = fit_fusion(train, val, bundle.manifest.cnn_voters, seed)
    example = (torch.from_numpy(x[:2]) for x in (val.logits, val.radiomics, val.embedding))
    checksums = bundle.manifest.checksums | _save(bundle.folder, {FUSION: export(fusion, *example)})
    return _amend(bundle, checksums=checksums, thresholds=_CONFIRM_ALL)


def _amend(bundle: Bundle, **changes: object) -> Bundle:
    bundle.manifest.model_copy(update=changes).write(bundle.folder / MANIFEST)
    return Bundle.open(bundle.folder)


def _save(folder: Path, graphs: dict[str, bytes]) -> dict[str, str]:
    for name, graph in graphs.items():
        (folder / f"{name}.onnx").write_bytes(graph)
    return {name: checksum(graph) for name, graph in graphs.items()}


def _write(
    name: str, recipe: Recipe, run: Run, out: Path, graphs: dict[str, bytes], design: dict[str, Any]
) -> Bundle:
    out.mkdir(parents=True, exist_ok=True)
    seen = {case.fingerprint() for case in run.fitted} | (run.base.seen if run.base else set())
    (out / SEEN).write_text("".join(f"{one}\n" for one in sorted(seen)), encoding="utf-8")
    _card(recipe, run).write(out / CARD)
    Manifest(
        name=name,
        modality=recipe.modality,
        thresholds=_CONFIRM_ALL,
        checksums=_save(out, graphs),
        **design,
    ).write(out / MANIFEST)
    return Bundle.open(out)


def _card(recipe: Recipe, run: Run) -> Card:
    """A fine-tuned bundle keeps its base's credits."""
    sources = {
        source: CREDITS.get(source, "supplied by whoever trained this bundle")
        for source in sorted({case.source for case in run.fitted})
    }
    weights = {
        backbone: getattr(timm.get_pretrained_cfg(backbone), "license", None) or "unknown"
        for plan in filter(run.downloads, recipe.networks.values())
        for backbone in plan.backbone.split("+")
    }
    return Card(
        summary=recipe.summary,
        data=(run.base.card.data if run.base else {}) | sources,
        pretrained_weights=run.base.card.pretrained_weights if run.base else weights,
        training={
            "seed": run.seed,
            "fine_tuned_from": run.base and run.base.version,
            **{name: asdict(plan) for name, plan in recipe.networks.items()},
        },
    )
