"""Whether a deep queue slows the node. Its series are tiny, so that the queue is what is timed."""

import time
from pathlib import Path

from pydicom.uid import generate_uid

from benchmarks.speed.timing import say
from dicom_io.derived import encode
from dicom_io.storage import Origin
from tests.support.instances import as_new_series, small
from tests.support.processes import peak_mb, started
from tests.support.servers import wait_for
from worker.node.context import Node
from worker.node.intake import Intake
from worker.settings import Settings

TIMED = 500


def main(_: Path, folder: Path) -> None:
    series = small(1, Modality="US")
    for depth in (1000, 10_000):
        data_dir, origin = folder / str(depth), Origin("PACS", "127.0.0.1")
        intake, began = Intake(Node.open(Settings(data_dir=data_dir))), time.perf_counter()
        for _ in range(depth):
            intake.store(encode(as_new_series(series, StudyInstanceUID=generate_uid())[0]), origin)
        intake.release(origin)
        stored = 1000 * (time.perf_counter() - began) / depth
        with started(folder, data_dir=data_dir) as node:
            began, first = time.perf_counter(), len(node.events("analysed"))
            wait_for(lambda first=first: len(node.events("analysed")) >= first + TIMED, every=0.2)
            worked = 1000 * (time.perf_counter() - began) / (len(node.events("analysed")) - first)
            say(
                f"{depth} series waiting, ms a series",
                f"{stored:.1f} to store, {worked:.1f} to work off; "
                f"worker's peak {peak_mb(node.child('analyse')):.0f} MB",
            )
