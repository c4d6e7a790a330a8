"""`analyse`: the node's pipeline on files, with no broker and no database."""

import json
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from worker import start_up
from worker.cli.options import (
    Config,
    Device,
    Json,
    Model,
    explained,
    fail,
    settings_from,
    with_progress,
)


class Stated(StrEnum):
    T1C = "mr-t1c"
    T1 = "mr-t1"
    CT = "ct"


def analyse(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="DICOM files or folders, NIfTI, PNG or JPEG."),
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write each result's JSON, pictures, SR and SC here."),
    ] = None,
    stated: Annotated[
        Stated | None,
        typer.Option(
            "--as", help="The sequence: needed without a DICOM header, and overriding one."
        ),
    ] = None,
    model: Model = None,
    device: Device = None,
    config: Config = None,
    lime: Annotated[
        bool, typer.Option("--lime", help="Explain with LIME instead of Grad-CAM; far slower.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Analyse files as the node would."""
    start_up.begin()
    settings = settings_from(config, model=model, device=device)
    for path in paths:
        if not Path(path).exists():
            fail(f"{path} does not exist")

    from dicom_io.sequence import Sequence
    from models.bundle import BundleError
    from models.runtime import DeviceUnavailableError
    from worker.inputs import find_inputs
    from worker.offline import analyse_input, write_output
    from worker.pipeline import Pipeline
    from worker.reporting import wording
    from worker.reporting.rewording import summarise

    inputs = find_inputs(paths)
    if stated is None and all(item.file for item in inputs):
        fail(
            "pictures and NIfTI files do not say what they are; "
            "add --as mr-t1c, --as mr-t1 or --as ct"
        )
    with explained(BundleError, DeviceUnavailableError):
        pipeline = replace(Pipeline.of(settings), explanation="lime" if lime else "grad-cam")
        # Loaded now, so that a bad bundle is an error and no result's time includes the loading.
        for modality in {item.modality(stated) for item in inputs}:
            pipeline.readers[modality]
    start_up.end()
    for item in with_progress(inputs, "Analysing"):
        analysis = analyse_input(pipeline, item, Sequence(stated) if stated else None)
        result = analysis.result
        summary, worded_by = summarise(result, settings)
        line = {
            "source": item.source,
            "series_instance_uid": item.series_uid,
            **result.as_json(),
            "summary": summary,
            "summary_by": worded_by,
        }
        if out:
            with explained(OSError):
                line["output"] = str(write_output(out, item, analysis, line))
        if as_json:
            typer.echo(json.dumps(line))
        else:
            series = f", series {result.series_number}" if result.series_number else ""
            typer.echo(f"{item.source}{series} ({result.sequence}): {summary}")
    if not as_json:
        typer.echo(wording.UNVERIFIED, err=True)
