"""Runs a claimed analysis job and commits its result."""

import time

import structlog
from sqlalchemy import select
from sqlalchemy.orm import Session

from dicom_io.derived import details_of
from dicom_io.identity import text
from dicom_io.series import patient_of, scanner_of
from dicom_io.unsuitable import Unsuitable
from worker.db import audit, counts, watch
from worker.db.database import lock_study
from worker.db.queue import schedule_report, still_held
from worker.db.tables import Instance, Job, Series, StoredResult
from worker.digests import content_digest, digest, fingerprint
from worker.node.context import Node
from worker.node.retention import expiry
from worker.panels import pack
from worker.pipeline import Pipeline
from worker.result import Result

log = structlog.get_logger()


def analyse(node: Node, pipeline: Pipeline, job: Job) -> None:
    with node.database.read() as session:
        series = session.get_one(Series, job.series_id)
        earlier = series.result
        instances = session.scalars(
            select(Instance).filter_by(series_id=series.id).order_by(Instance.uid)
        ).all()
    structlog.contextvars.bind_contextvars(series=series.id, study=series.study_id)
    paths = [node.spool.path(series.id, instance.file) for instance in instances if instance.file]
    parked = job.attempts > node.settings.max_attempts

    if earlier and len(paths) < len(instances):
        # Retention has deleted the rest, and a fragment must not replace the answer for the whole.
        log.info("result kept: only part of an expired series was sent again")
        _commit(node, job, series, earlier, None)
        return
    if parked:
        # The header is read once more to say whose series this is, unless that too kills a worker.
        header = paths[0] if job.attempts == node.settings.max_attempts + 1 else None
        analysis = pipeline.refusal(Unsuitable.FAILED, "the analysis failed", header)
    else:
        analysis = pipeline.analyse_series(paths)
    result, details = analysis.result, details_of(analysis.header)
    pixels = "" if analysis.pixels is None else content_digest(analysis.pixels.data)
    stored = StoredResult(
        series_id=series.id,
        fingerprint=fingerprint((i.digest for i in instances), result.model, result.mode),
        patient_id=digest(text(analysis.header, "PatientID")),
        patient=digest(patient_of(analysis.header)),
        details=digest(details),
        images=digest(details, result.sequence, pixels),
        scanner=scanner_of(analysis.header),
        outcome=result.outcome,
        content=result.model_dump(mode="json"),
        panels_file=node.spool.write(series.id, pack(analysis.exhibits), ".npz")
        if result.head
        else None,
        created_at=time.time(),
    )
    if _commit(node, job, series, stored, (job.error or "unknown") if parked else None):
        node.spool.remove(series.id, [earlier.panels_file] if earlier else [])
        log.info(
            "analysed",
            instances=len(paths),
            sequence=result.sequence,
            seconds=result.seconds,
            assessed=result.probabilities is not None,
        )
    else:
        node.spool.remove(series.id, [stored.panels_file])
        log.info("result dropped: the series changed or the lease was lost")


def _commit(node: Node, job: Job, series: Series, stored: StoredResult, error: str | None) -> bool:
    now = time.time()
    with node.database.write() as session:
        lock_study(session, series.study_id)
        held = still_held(session, job)
        if held is None or held.series.revision != series.revision:
            return False
        stored.revision = series.revision
        session.merge(stored)
        held.finish(error)
        result = Result.model_validate(stored.content)
        held.series.expires_at = expiry(node.settings, result, now)
        _count(session, result, stored.scanner)
        schedule_report(session, held.series.study, now)
        audit.record(session, audit.NODE, audit.Action.ANALYSED, series.study_id, series.id)
    return True


def _count(session: Session, result: Result, scanner: str) -> None:
    counts.add(session, result.outcome, {"analyses": 1})
    if result.probabilities:
        distance = next((lesion.novelty for lesion in result.lesions), None)
        confidence = max(result.probabilities.values())
        counts.add(session, scanner, watch.amounts(result.outcome, confidence, distance))
