"""Runs one piece of work under a renewed lease."""

import os
import threading
import time
from collections.abc import Callable

import structlog
from sqlalchemy.exc import SQLAlchemyError

from worker.db.queue import Admits, W, claim, renew, still_held
from worker.db.tables import Work
from worker.logs import describe
from worker.node.context import Node

log = structlog.get_logger()
_RETRY_SECONDS = 2


def run_next(
    node: Node, kind: type[W], handler: Callable[[W], None], admits: Admits = bool
) -> bool:
    """Claim and run the next due row of a kind. False if there was none."""
    work = claim(node.database, kind, node.settings.lease_seconds, admits)
    if work is None:
        return False
    finished = threading.Event()
    threading.Thread(target=_keep, args=(node, work, finished), daemon=True).start()
    try:
        handler(work)
    except Exception as error:  # one bad series must not stop the worker
        with node.database.write() as session:
            if held := still_held(session, work):
                log.error(
                    "work failed",
                    kind=kind.__tablename__,
                    attempt=work.attempts,
                    cause=describe(error),
                )
                held.postpone(time.time() + _RETRY_SECONDS * work.attempts, describe(error))
    finally:
        finished.set()
        structlog.contextvars.unbind_contextvars("series", "study", "destination")
    return True


def _keep(node: Node, work: Work, finished: threading.Event) -> None:
    settings, began = node.settings, time.monotonic()
    while not finished.wait(min(settings.lease_seconds / 4, settings.job_timeout_seconds)):
        if time.monotonic() - began > settings.job_timeout_seconds:
            # Native code cannot be interrupted; the supervisor starts a new worker.
            log.error("job timed out; restarting the worker", kind=work.__tablename__, job=work.id)
            os._exit(1)
        try:
            renew(node.database, work, settings.lease_seconds)
        except SQLAlchemyError as error:
            log.warning("lease not renewed", cause=describe(error))
