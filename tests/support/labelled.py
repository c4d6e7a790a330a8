"""Small labelled data sets, and the `train` command in this process."""

import csv
from dataclasses import replace

import timm
from torch import nn
from typer.testing import CliRunner

from models.training.plans import LesionRecipe
from worker.cli import app

_SMALL = {"rapidnet": 32, "adaptovision": 32, "alexnet": 64}


@timm.models.register_model
def toy_cnn(**_):
    """One block deep, as is `toy_vit`: the time that an export takes goes by the depth."""
    network = timm.create_model("test_efficientnet", num_classes=0)
    network.blocks = network.blocks[3]
    network.conv_stem = nn.Conv2d(3, 32, 4, stride=4, bias=False)
    network.bn1 = nn.BatchNorm2d(32)
    network.conv_head = nn.Conv2d(48, network.num_features, 1, bias=False)
    return network


@timm.models.register_model
def toy_vit(img_size, **_):
    return timm.create_model("test_vit", num_classes=0, img_size=img_size, depth=1)


def cut_down(data, folder, every):
    """A data folder with a few of the public cases."""
    for name, step in (("mr-slices", every), ("ct-slices", every // 4), ("volumes", 13)):
        with (data / name / "index.csv").open() as file:
            rows = list(csv.DictReader(file))[::step]
        (folder / name).mkdir(parents=True)
        with (folder / name / "index.csv").open("w") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            for row in rows:
                paths = {
                    k: data / name / v for k, v in row.items() if v and ("file" in k or "mask" in k)
                }
                writer.writerow(row | paths)
    return folder


def toy(recipe):
    """The recipe with a few steps on small images, and toy networks for its large ones."""

    def shrink(plan):
        def stand_in(name):
            if name in _SMALL:
                return name
            transformer = "vit" in name or "deit" in name
            return "toy_vit" if transformer else "toy_cnn"

        backbone = "+".join(map(stand_in, plan.backbone.split("+")))
        size, glance = _SMALL.get(backbone, 32), plan.glance and 32
        steps = plan.steps and 3
        return replace(plan, backbone=backbone, size=size, glance=glance, steps=steps, batch=4)

    def distinct(plans):
        return tuple({plan.name: plan for plan in plans}.values())

    small = recipe.changed(shrink)
    if isinstance(small, LesionRecipe):
        segmenter = replace(small.finder, backbone="test_efficientnet", size=64)
        cnns, vits = distinct(small.cnns), distinct(small.vits)
        return replace(small, stripper=segmenter, finder=segmenter, cnns=cnns, vits=vits, votes=100)
    return replace(small, members=distinct(small.members), view=replace(small.view, size=64))


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
