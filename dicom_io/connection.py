"""The sockets under pynetdicom: prompt, bounded in time, and deaf to port probes."""

import socket
import ssl
from typing import Any

import structlog
from pynetdicom import evt
from pynetdicom.transport import ThreadedAssociationServer

log = structlog.get_logger()
MAX_PDU = 1 << 20
_STALL_SECONDS = 60
_GREETING_SECONDS = 5
_ASSOCIATE_REQUEST = b"\x01"
_TLS_HANDSHAKE = b"\x16"


class Server(ThreadedAssociationServer):
    """Only a peer that has begun to speak DICOM costs an association and its threads."""

    request_queue_size = 1024
    daemon_threads = True
    tls: ssl.SSLContext | None = None

    def server_activate(self) -> None:
        assert self.socket is not None
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_DEFER_ACCEPT, 30)
        super().server_activate()

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        try:
            request.settimeout(_GREETING_SECONDS)
            first = request.recv(1, socket.MSG_PEEK)
            if first == (_TLS_HANDSHAKE if self.tls else _ASSOCIATE_REQUEST):
                secured = self.tls.wrap_socket(request, server_side=True) if self.tls else request
                self.finish_request(secured, client_address)
                return
            if first in (_TLS_HANDSHAKE, _ASSOCIATE_REQUEST):
                cause = "it does not use TLS" if self.tls else "it uses TLS, and the node does not"
                log.warning("connection refused", address=client_address[0], cause=cause)
        except ssl.SSLError as error:
            log.warning("connection refused", address=client_address[0], cause=error.reason)
        except OSError:
            pass
        request.close()


def tune(event: evt.Event) -> None:
    connection = event.assoc.dul.socket
    if connection and connection.socket:
        connection.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.socket.settimeout(_STALL_SECONDS)
