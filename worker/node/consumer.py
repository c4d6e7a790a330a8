"""A Celery worker for one queue."""

import os
import socket
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

import structlog
from celery import signals
from sqlalchemy import delete

from worker.db.queue import any_due
from worker.db.status import WORKER_SILENCE_SECONDS
from worker.db.tables import Work, Worker
from worker.logs import describe
from worker.node.broker import DELIVER, celery_app, wake
from worker.node.chores import repeat
from worker.node.company import Company
from worker.node.context import Node
from worker.node.leases import run_next
from worker.node.sweeper import start_sweeping

log = structlog.get_logger()
_LOOK_SECONDS = 0.5
_UNANSWERED_WAKES = 20


def consume(
    node: Node,
    queue: str,
    handlers: Mapping[type[Work], Callable[[Any], None]],
    threads: int,
    on_ready: Callable[[], None],
) -> None:
    """Run until SIGTERM, in threads: CUDA does not survive a fork."""
    app = celery_app(node.settings)
    free, company, unanswered = threading.Semaphore(threads), Company(), 0

    def run(kind: type[Work]) -> bool:
        try:
            return run_next(node, kind, handlers[kind], company.admits)
        finally:
            company.leave()

    def task() -> None:
        nonlocal unanswered
        unanswered = 0
        try:
            with free:
                worked = list(map(run, handlers))
            if any(worked):
                for name in {queue, DELIVER}:
                    wake(app, name)
        except Exception as error:  # the lease lapses, and the work is tried again
            log.warning("task interrupted", cause=describe(error))

    def look() -> None:
        """Work falls due by the clock and messages get lost, so an idle worker looks for itself."""
        nonlocal unanswered
        if not free.acquire(blocking=False):
            return
        free.release()
        if not any(any_due(node.database, kind) for kind in handlers):
            unanswered = 0
            return
        wake(app, queue)
        unanswered += 1
        if unanswered > _UNANSWERED_WAKES:
            # After its broker restarts, Celery may back off for long or stop consuming for good.
            log.error("the broker's messages do not arrive; restarting the worker")
            os._exit(1)

    def ready(**_: object) -> None:
        repeat(f"waking {queue}", _LOOK_SECONDS, look)
        start_sweeping(node)
        on_ready()

    app.task(name=queue)(task)
    signals.setup_logging.connect(lambda **_: None, weak=False)
    signals.worker_ready.connect(ready, weak=False)
    app.Worker(
        hostname=f"{queue}-{os.getpid()}@neurotrust",
        queues=[queue],
        pool="threads",
        concurrency=threads,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    ).start()


def announce(
    node: Node, queue: str, device: str = "", gpu_present: bool = False, model: str = ""
) -> None:
    """Keep this worker on the dashboard for as long as it lives."""
    name = f"{socket.gethostname()}:{os.getpid()}"
    facts = {"queue": queue, "device": device, "gpu_present": gpu_present, "model": model}

    def beat() -> None:
        now = time.time()
        with node.database.write() as session:
            session.merge(Worker(name=name, seen_at=now, **facts))
            session.execute(delete(Worker).where(Worker.seen_at < now - 3600))

    repeat("announcing the worker", WORKER_SILENCE_SECONDS / 3, beat)
