"""Claims and leases. The rows are the queue; a broker message only says that one may be due."""

import time
from collections.abc import Callable
from functools import cache
from typing import TypeVar
from uuid import uuid4

from sqlalchemy import ColumnElement, Double, Select, bindparam, delete, exists, select, update
from sqlalchemy.orm import Session, aliased

from worker.db.database import Database
from worker.db.tables import (
    UNFINISHED,
    Delivery,
    Hold,
    Job,
    Pause,
    ReportJob,
    SentReport,
    Series,
    State,
    StoredResult,
    Study,
    Work,
)

W = TypeVar("W", bound=Work)
Admits = Callable[[Work], bool]
_NOW = bindparam("now", type_=Double)


def _blocked(kind: type[Work]) -> list[ColumnElement[bool]]:
    if kind is Job:
        return [exists().where(Hold.series_id == Job.series_id, Hold.until > _NOW)]
    if kind is not Delivery:
        return []
    other, own_report, other_report = aliased(Delivery), aliased(SentReport), aliased(SentReport)
    return [
        exists().where(Pause.route == Delivery.route),
        # One at a time to a destination, so that a dead one cannot occupy every thread.
        exists().where(other.destination == Delivery.destination, other.state == State.RUNNING),
        # A revision never overtakes the report that it replaces.
        exists().where(
            own_report.id == Delivery.report_id,
            other_report.study_id == own_report.study_id,
            other_report.number < own_report.number,
            other.report_id == other_report.id,
            other.destination == Delivery.destination,
            other.state.in_(UNFINISHED),
        ),
    ]


@cache
def _due(kind: type[W]) -> Select[W]:
    """Idle workers ask twice a second, and building this costs far more than running it."""
    free = (~reason for reason in _blocked(kind))
    return (
        select(kind)
        .where(kind.state == State.PENDING, kind.due_at <= _NOW, *free)
        .order_by(kind.priority, kind.due_at)
        .limit(1)
    )


def any_due(database: Database, kind: type[Work]) -> bool:
    with database.engine.connect() as connection:
        return connection.scalar(_due(kind), {"now": time.time()}) is not None


def claim(
    database: Database, kind: type[W], lease_seconds: float, admits: Admits = bool
) -> W | None:
    """Take the most urgent due row. The attempt is counted now, in case it kills its worker."""
    now = time.time()
    with database.write() as session:
        locked = _due(kind).with_for_update(skip_locked=True, of=kind)
        work: W | None = session.scalar(locked, {"now": now})
        if work is None or not admits(work):
            return None
        work.state, work.token, work.due_at = State.RUNNING, uuid4().hex, now + lease_seconds
        work.attempts += 1
        return work


def renew(database: Database, work: Work, lease_seconds: float) -> None:
    kind = type(work)
    with database.write() as session:
        session.execute(
            update(kind)
            .where(kind.id == work.id, kind.token == work.token)
            .values(due_at=time.time() + lease_seconds)
        )


def still_held(session: Session, work: W) -> W | None:
    """The row, locked, unless its lease was lost or its input has changed since it was claimed."""
    kind = type(work)
    return session.scalar(
        select(kind).where(kind.id == work.id, kind.token == work.token).with_for_update()
    )


def free_lapsed(database: Database, now: float) -> int:
    """Return to the queue whatever a dead process held."""
    freed = 0
    with database.write() as session:
        for kind in (Job, ReportJob, Delivery):
            lapsed = select(kind).where(kind.state == State.RUNNING, kind.due_at < now)
            for work in session.scalars(lapsed.with_for_update(skip_locked=True)):
                assert isinstance(work, Work)
                work.postpone(work.due_at, "its worker died or hung")
                freed += 1
        session.execute(delete(Hold).where(Hold.until < now))
    return freed


def schedule_report(session: Session, study: Study, due_at: float) -> ReportJob:
    """Call with the study locked."""
    known = session.scalar(select(ReportJob).filter_by(study_id=study.id).with_for_update())
    job = known or ReportJob(study_id=study.id, priority=study.priority)
    job.schedule(due_at)
    session.add(job)
    return job


def raise_priority(session: Session, study: Study, priority: int) -> None:
    """Call with the study locked."""
    study.priority = priority
    series = select(Series.id).filter_by(study_id=study.id)
    reports = select(SentReport.id).filter_by(study_id=study.id)
    for work in (
        update(Job).where(Job.series_id.in_(series)),
        update(ReportJob).filter_by(study_id=study.id),
        update(Delivery).where(Delivery.report_id.in_(reports)),
    ):
        session.execute(work.values(priority=priority))


def is_stalled(database: Database, seconds: float) -> bool:
    """Whether a series has waited that long while no worker has been analysing anything."""
    since = time.time() - seconds
    with database.read() as session:
        waiting = session.scalar(_due(Job), {"now": since})
        running = exists().where(Job.state == State.RUNNING, Job.due_at > time.time())
        working = session.scalar(select(running | exists().where(StoredResult.created_at > since)))
    return waiting is not None and not working
