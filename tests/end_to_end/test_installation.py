"""The node as users install it: outside the checkout, with no torch, and run with no network."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.servers import program

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    run(sys.executable, "-m", "venv", folder)
    return folder / "bin"


@pytest.mark.parametrize(("source", "case"), [("wheel", "whole_heads"), ("git", "contrast-last")])
def test_the_installed_node_reports(source, case, environment, data, tmp_path):
    target = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
        (target,) = tmp_path.glob("*.whl")
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    run(environment / "pip", "uninstall", "--yes", "neurotrust", env=clean)
    options = ["--no-compile", "--constraint", ROOT / "constraints.txt"]
    run(environment / "pip", "install", *options, target, env=clean)
    assert subprocess.run(
        [environment / "python", "-c", "import torch"], capture_output=True
    ).returncode

    isolated = [program("unshare"), "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    chosen = f"-m installed -k {case} tests/end_to_end/test_orthanc.py"
    tests = f"{sys.executable} -m pytest --no-skips {chosen}"
    variables = {
        "NEUROTRUST_TEST_COMMAND": str(environment / "neurotrust"),
        "NEUROTRUST_TEST_DATA": str(data),
    }
    run(
        *isolated,
        "sh",
        "-c",
        f"{program('ip')} link set lo up && {tests} --basetemp {tmp_path / 'run'}",
        cwd=ROOT,
        env=clean | variables,
    )
