import numpy as np
import pytest
import torch
from pytorch_grad_cam import GradCAM

from benchmarks.eager import Eager
from models.datasets.loading import read_cases
from models.ensemble import Opinions
from models.preprocessing import lesion_crop
from models.search import Cut, Search
from models.survey import Survey


@pytest.fixture(scope="module")
def case(data):
    return next(c for c in read_cases(data) if (c.label, c.split) == ("meningioma", "train"))


@pytest.fixture(scope="module")
def view(reader, case):
    scan = case.scan()
    search = Search(Survey(scan, reader.stripper), reader.finder)
    return search.views([Cut(0, 0, case.mask(case.lesion_mask, scan)[0])])[0]


@pytest.fixture(scope="module")
def opinions(reader, view):
    return reader.ensemble.members.opinions([view])


@pytest.fixture
def whole(reader, opinions):
    eager = Eager(reader.bundle)
    eager.finder, eager.textures = map(
        torch.from_numpy, (opinions.logits[:, 0], opinions.radiomics)
    )
    return eager


@pytest.fixture
def members(whole):
    return whole.members


def crop_of(reader, view):
    steps = reader.bundle.manifest.preprocessing
    return torch.from_numpy(lesion_crop(view.canvas, view.cranium, view.outline, steps))[None]


@torch.no_grad()
def unmirrored(members, crop, opinions):
    scores, maps, _ = zip(*(member(crop) for member in members), strict=True)
    logits = np.concatenate([opinions.logits[:, :1], np.stack(scores, 1)], 1)
    return Opinions(logits, opinions.radiomics, opinions.embedding, [m.numpy() for m in maps])


def test_the_torch_modules_rebuilt_from_the_bundle_agree_with_it(reader, members, view, opinions):
    crop = crop_of(reader, view)
    both = [unmirrored(members, image, opinions).logits for image in (crop, crop.flip(3))]
    assert np.mean(both, 0) == pytest.approx(opinions.logits, abs=1e-3)


@pytest.mark.parametrize("target", [0, 1])
def test_grad_cam_equals_the_grad_cam_package_s(target, reader, whole, members, view, opinions):
    crop = crop_of(reader, view)
    ours = reader.ensemble.class_activation(unmirrored(members, crop, opinions), target)
    for member, (activation,) in zip(members, ours, strict=True):
        with GradCAM(whole, [member.features]) as cam:
            cam.get_target_width_height = lambda _, shape=activation.shape: shape
            # Scaled up, because the package adds a fixed epsilon when it normalises.
            (theirs,) = cam(crop, [lambda output: 1e6 * output[target]])
        positive = np.maximum(activation, 0)
        assert theirs == pytest.approx(
            (positive - positive.min()) / (np.ptp(positive) or 1), abs=0.01
        )


def test_grad_cam_changes_when_the_weights_are_randomised(reader, members, view, opinions):
    def heat():
        seen = unmirrored(members, crop_of(reader, view), opinions)
        return reader.ensemble.grad_cam(seen, 1, [view])[0]

    def share_on_the_lesion(image):
        return image[view.outline].sum() / (image.sum() + 1e-30)

    trained, random = heat(), torch.Generator().manual_seed(0)
    for weights in (p for member in members for p in member.parameters() if p.ndim > 1):
        weights.data = weights.data.flatten()[
            torch.randperm(weights.numel(), generator=random)
        ].view_as(weights)
    assert share_on_the_lesion(heat()) < 0.7 * share_on_the_lesion(trained)


def test_lime_points_into_the_lesion(reader, case):
    key = reader.read(case.scan(), "lime").lesions[0].key_slices[0]
    truth = case.mask(case.lesion_mask, case.scan())[0]
    assert key.heat[truth].mean() > 3 * key.heat[~truth].mean()
