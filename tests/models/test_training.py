import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.nn.utils import parameters_to_vector

from models.bundle import FINDER, SHIPPED, SHIPPED_CT, Bundle
from models.datasets.loading import read_cases
from models.evaluation.comparison import compare
from models.evaluation.metrics import classification, mean_by_patient
from models.networks.rebuild import rebuilt
from models.training import loop
from models.training.plans import Network
from models.training.recipes import RECIPES
from tests.support.labelled import command, cut_down, toy
from tests.support.processes import json_lines, neurotrust


@pytest.fixture(autouse=True)
def _own_logging(monkeypatch):
    monkeypatch.setattr("worker.logs.configure_logging", lambda *_: None)


@pytest.fixture(scope="module")
def few(data, tmp_path_factory):
    return cut_down(data, tmp_path_factory.mktemp("few"), 25)


def test_a_recipe_trains_to_a_bundle_that_is_held_by_the_gate_and_can_be_tuned(
    data, few, tmp_path, monkeypatch
):
    monkeypatch.setitem(RECIPES, "toy", toy(RECIPES["neurotrustnet"]))
    arguments = ["train", "toy", "--data", few, "--out", tmp_path / "bundle", "--from-scratch"]
    assert command(*arguments).exit_code == 0
    assert "a different run" in command(*arguments, "--seed", "1").output

    (line,) = json_lines("analyse", data / "dicom/gbm-study/t1c", "--model", tmp_path / "bundle")
    assert line["model"].startswith("toy+")
    assert line["reason"] in ("model_not_validated", "not_head")

    options = ["--from", tmp_path / "bundle", "--data", few, "--out", tmp_path / "tuned"]
    assert command("train", *options).exit_code == 0
    base, tuned = (Bundle.open(tmp_path / name) for name in ("bundle", "tuned"))
    for name in (FINDER, *base.manifest.members):
        before, after = (parameters_to_vector(rebuilt(b, name).parameters()) for b in (base, tuned))
        assert 0 < (after - before).abs().max() < 0.01


def test_weights_that_cannot_be_downloaded_stop_the_run(few, tmp_path, monkeypatch):
    def unreachable(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("timm.models._builder.load_state_dict_from_hf", unreachable)
    done = command("train", "ct-compact", "--data", few, "--out", tmp_path / "bundle")
    assert done.exit_code == 2 and "--from-scratch" in done.output


def test_fine_tuning_starts_from_the_bundle_and_a_seed_repeats_it(few, tmp_path):
    def tuned(name, seed):
        options = ["--data", few, "--out", tmp_path / name, "--length", 0.03, "--seed", seed]
        assert command("train", "--from", "shipped-ct", *options).exit_code == 0
        return Bundle.open(tmp_path / name)

    base, first = Bundle.open(SHIPPED_CT), tuned("first", 1)
    assert first.version == tuned("again", 1).version != tuned("other", 2).version
    assert first.seen >= base.seen and first.card.data == base.card.data
    assert not first.validated
    compared = command("evaluate", "shipped-ct", first.folder, "--data", few, "--json")
    comparison = json.loads(compared.stdout.splitlines()[-1])
    assert abs(comparison["gain"]["value"]) < 0.1 and comparison["p_value"] > 0.05


def test_cross_validation_measures_each_fitted_patient_once(few, tmp_path, monkeypatch):
    monkeypatch.setitem(RECIPES, "toy", toy(RECIPES["ct-compact"]))
    command("train", "toy", "--data", few, "--out", tmp_path / "cv", "--folds", 2, "--from-scratch")
    figures = json.loads((tmp_path / "cv/evaluation.json").read_text())["verdicts"]
    clear = [c for c in read_cases(few, modality="ct") if c.label == "no_tumour"]
    assert figures["Tumour-free slices: called tumour"]["cases"] == sum(
        case.split != "test" for case in clear
    )


def test_a_killed_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 0)

    def run(name, dies_after=None):
        torch.manual_seed(0)
        network, calls = torch.nn.Conv2d(1, 2, 3), []

        def loss(forward, batch):
            calls.append(1)
            if len(calls) == dies_after:
                raise KeyboardInterrupt
            return forward(batch["image"])[0].square().mean()

        lesson = SimpleNamespace(
            draw=lambda count, random: random.integers(9, size=count).tolist(),
            example=lambda index, random: {"image": index * random.random((1, 5, 5), "f")},
            loss=loss,
        )
        loop.fit(network, lesson, Network("", 5, 9, 0.1, batch=2), tmp_path / name, 7)
        return network.weight, len(calls)

    with pytest.raises(KeyboardInterrupt):
        run("killed", dies_after=5)
    (resumed, steps), (whole, _) = run("killed"), run("whole")
    assert steps == 5
    assert torch.equal(resumed, whole)


def test_training_stops_early_and_keeps_the_best_weights(tmp_path):
    network, seen, losses = torch.nn.Linear(1, 1), [], iter([3, 1, 2, 2])

    def loss_on_val(forward):
        seen.append(network.weight.item())
        return next(losses)

    lesson = SimpleNamespace(
        draw=lambda count, random: [0] * count,
        example=lambda index, random: {"row": np.ones(1, "f")},
        loss=lambda forward, batch: forward(batch["row"])[0].sum(),
    )
    loop.fit(network, lesson, Network("", 1, 150, patience=2), tmp_path / "a", 0, loss_on_val)
    assert len(set(seen)) == 4 and network.weight.item() == seen[1]


def test_evaluate_writes_its_report(few, tmp_path):
    done = neurotrust("evaluate", "shipped", "--data", few, "--out", tmp_path)
    assert "Release gate not passed" in done.stdout, done.stderr
    report = json.loads((tmp_path / "evaluation.json").read_text())
    found = report["verdicts"]["Tumour slices: found"]
    assert found["low"] <= found["value"] <= found["high"] and found["value"] > 0.7
    assert {"slice", "patient"} <= set(report["classification"])
    assert "data:image/png" in (tmp_path / "evaluation.html").read_text()


def test_a_bundle_is_never_measured_on_a_patient_it_has_seen(data, tmp_path):
    cases = read_cases(data)
    known = next(c for c in cases if (c.split, c.source) == ("train", "cheng"))
    new = next(c for c in cases if (c.split, c.source) == ("test", "cheng"))
    rows = [f"{shutil.copy(known.path, tmp_path)},yes,a,train", f"{new.path},yes,a,test"]
    (tmp_path / "index.csv").write_text("\n".join(["file,label,patient,split", *rows]))
    assert known.fingerprint() in Bundle.open(SHIPPED).seen
    assert "no case can be measured" in command("evaluate", "shipped", "--data", tmp_path).output


def test_a_sites_evidence_lets_a_ct_bundle_pass_only_within_one_source(data, pipeline, tmp_path):
    """The cases are picked for being read rightly, as if the model suited the site."""
    reader, bundle = pipeline.readers["ct"], shutil.copytree(SHIPPED_CT, tmp_path / "bundle")
    (bundle / "seen.txt").unlink()
    cases = read_cases(data, modality="ct")
    sick = [c for c in cases if c.has_tumour and reader.read(c.scan()).lesions][:20]
    well = [c for c in cases[-60:] if not c.has_tumour and not reader.read(c.scan()).lesions][:20]

    def passes(source):
        rows = [f"{case.path},{case.label},{source(case)}" for case in sick + well]
        (tmp_path / "site.csv").write_text("\n".join(["file,label,source", *rows]))
        command("evaluate", bundle, "--data", tmp_path / "site.csv", "--out", tmp_path, "--record")
        return Bundle.open(bundle).validated

    assert not passes(lambda case: case.source)
    assert passes(lambda case: "site")


def test_the_paired_test_counts_patients_and_not_slices():
    def readings(patients, right):
        case = SimpleNamespace
        return [
            case(
                case=case(patient=f"p{i % patients}"), counts_for_gate=True, typed=True, right=right
            )
            for i in range(24)
        ]

    few, many = (compare(readings(n, False), readings(n, True)) for n in (2, 12))
    assert few.gain.value == many.gain.value == 1
    assert few.p_value == pytest.approx(0.5, abs=0.02) and many.p_value < 0.002


def test_intervals_count_patients_and_not_slices():
    few = mean_by_patient([(f"p{i // 50}", i // 50 % 4 > 0) for i in range(400)])
    many = mean_by_patient([(f"p{i}", i % 4 > 0) for i in range(400)])
    assert few.value == many.value == 0.75
    assert few.high - few.low > 4 * (many.high - many.low)


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    scores = classification(np.array([0, 0, 0, 1]), np.tile([0.95, 0.05, 0, 0], (4, 1)))
    assert (scores["accuracy"], scores["calibration_error"]) == (0.75, 0.2)
