"""The program of each child process: `python -m worker.node.roles ROLE`, settings on stdin.

Once ready, a role says so every second. It imports only what it needs, to start fast.
"""

import os
import signal
import socket
import ssl
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

import structlog

from worker import start_up
from worker.logs import configure_logging, describe
from worker.node.chores import repeat
from worker.node.context import Node
from worker.settings import Settings, SettingsError
from worker.tls import client_context, server_context, web_context

if TYPE_CHECKING:
    from fastapi import FastAPI

    from worker.node.intake import Intake

log = structlog.get_logger()
_SPARE_THREADS = 4


class CannotStartError(Exception):
    """The message says what to change."""


def _ready() -> None:
    start_up.end()
    repeat("the heartbeat", 1, lambda: os.write(1, b"ready\n"))


def _intake(node: Node) -> "Intake":
    from worker.node.broker import ANALYSE, waker
    from worker.node.intake import Intake

    intake = Intake(node, waker(node.settings, ANALYSE))
    repeat("counting refusals", 2, intake.save_refusals)
    return intake


def listen(node: Node) -> None:
    from dicom_io.listener import Listener

    settings = node.settings
    listener = Listener(settings.aet, settings.senders, _intake(node), settings.max_associations)
    with _listening_on(settings, "port") as address:
        server = listener.bind(*address, server_context(settings))
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    threading.Thread(target=server.serve_forever, daemon=True).start()
    log.info(
        "listening",
        aet=settings.aet,
        address=f"{settings.address}:{settings.port}",
        tls=settings.tls,
        admits=[str(s) for s in settings.senders],
    )
    _ready()
    stopping.wait()
    listener.abort_all()


def analyse(node: Node) -> None:
    from models.bundle import BundleError
    from models.runtime import DeviceUnavailableError, has_gpu
    from worker.db.tables import Job
    from worker.node import analysis
    from worker.node.broker import ANALYSE
    from worker.node.consumer import announce, consume
    from worker.pipeline import Pipeline

    settings = node.settings
    try:
        pipeline = Pipeline.of(settings)
        readers = [pipeline.readers["mr"], pipeline.readers["ct"]]
    except (BundleError, DeviceUnavailableError) as error:
        raise CannotStartError(str(error)) from error
    for reader in readers:
        log.info(
            "model loaded",
            model=reader.bundle.version,
            device=reader.device,
            validated=reader.bundle.validated,
            mode=settings.mode,
        )
    announce(node, ANALYSE, readers[0].device, has_gpu(), readers[0].bundle.version)
    # While the networks read one series, the next is decoded. That can cost it an attempt.
    threads = min(len(os.sched_getaffinity(0)), settings.max_attempts, 2)
    consume(node, ANALYSE, {Job: partial(analysis.analyse, node, pipeline)}, threads, _ready)


def deliver(node: Node) -> None:
    from worker.db.tables import Delivery, ReportJob
    from worker.node import answering, delivery
    from worker.node.broker import DELIVER
    from worker.node.consumer import announce, consume

    client_context(node.settings)
    if not node.settings.routes:
        log.warning("no destination is set, so reports are written but not sent")
    announce(node, DELIVER)
    consume(
        node,
        DELIVER,
        {
            ReportJob: partial(answering.answer_study, node),
            Delivery: partial(delivery.deliver, node),
        },
        # A dead destination occupies one thread at most, so each has its own.
        len(node.settings.routes) + _SPARE_THREADS,
        _ready,
    )


def web(node: Node) -> None:
    from worker.web.app import web_app

    _serve_http(node, web_app(node), "http_port", web_context(node.settings))


def stow(node: Node) -> None:
    from worker.node.stow import stow_app

    _serve_http(node, stow_app(node, _intake(node)), "dicomweb_port", server_context(node.settings))


def _serve_http(node: Node, app: "FastAPI", port: str, tls: ssl.SSLContext | None) -> None:
    import uvicorn

    with _listening_on(node.settings, port) as address:
        listening = socket.create_server(address, backlog=1024)
    # The allow-list goes by the peer's own address, which no forwarding header may replace.
    config = uvicorn.Config(
        app, log_config=None, access_log=False, proxy_headers=False, timeout_graceful_shutdown=3
    )
    config.load()
    config.ssl = tls
    _ready()
    log.info("serving HTTP", address=f"{address[0]}:{address[1]}", tls=tls is not None)
    uvicorn.Server(config).run([listening])


@contextmanager
def _listening_on(settings: Settings, port: str) -> Iterator[tuple[str, int]]:
    address = settings.address, getattr(settings, port)
    try:
        yield address
    except OSError as error:
        raise CannotStartError(
            f"cannot listen on {address[0]}:{address[1]}: {error.strerror}; change {port} or bind"
        ) from error


def main(role: str) -> int:
    start_up.begin()
    settings = Settings.model_validate_json(sys.stdin.read())
    configure_logging(settings.log_format, role=role)
    try:
        roles = {run.__name__: run for run in (listen, analyse, deliver, web, stow)}
        roles[role](Node.open(settings))
    except (CannotStartError, SettingsError) as error:
        log.error(str(error))
        return os.EX_CONFIG
    except Exception as error:  # a traceback could quote a patient
        log.error("process failed", cause=describe(error))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
