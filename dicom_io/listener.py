"""The storage and verification SCP."""

import ssl
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import structlog
from pynetdicom import AE, _config, evt
from pynetdicom.association import Association
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from dicom_io.connection import MAX_PDU, Server, tune
from dicom_io.dimse import Responder
from dicom_io.peers import Sender
from dicom_io.reactor import divert_data, stop_polling
from dicom_io.storage import Origin, Receipt, Store, is_admitted, receive

log = structlog.get_logger()
_CALLING_TITLE_NOT_RECOGNISED = (0x01, 0x01, 0x03)


class Listener:
    def __init__(
        self, title: str, senders: Sequence[Sender], store: Store, max_associations: int
    ) -> None:
        _config.UNRESTRICTED_STORAGE_SERVICE = True
        _config.LOG_HANDLER_LEVEL = "none"
        self._senders, self._store = senders, store
        self._origins = WeakKeyDictionary[Association, Origin]()
        self._entity = AE(title)
        self._entity.add_supported_context(Verification)
        self._entity.maximum_associations = max_associations
        self._entity.maximum_pdu_size = MAX_PDU
        self._entity.network_timeout = 600

    def bind(self, address: str, port: int, tls: ssl.SSLContext | None) -> Server:
        """A server that is already listening; run its `serve_forever`."""
        handlers: list[Any] = [
            (evt.EVT_CONN_OPEN, self._open),
            (evt.EVT_REQUESTED, self._admit),
            (evt.EVT_REJECTED, self._refused),
            (evt.EVT_RELEASED, self._end),
            (evt.EVT_ABORTED, self._end),
        ]
        server = self._entity.make_server(
            (address, port), evt_handlers=handlers, server_class=Server
        )
        assert isinstance(server, Server)
        server.tls = tls
        return server

    def abort_all(self) -> None:
        for association in self._entity.active_associations:
            association.abort(block=False)

    def _open(self, event: evt.Event) -> None:
        association = event.assoc

        def store(content: bytes | None, urgent: bool) -> Receipt:
            return receive(self._store, content, self._origins[association], urgent)

        tune(event)
        stop_polling(association)
        divert_data(association, Responder(association, self._store.max_bytes, store).take)

    def _admit(self, event: evt.Event) -> None:
        peer = event.assoc.requestor
        assert peer.primitive is not None
        origin = Origin(peer.primitive.calling_ae_title.strip(), peer.address)
        if is_admitted(origin, self._senders, self._store):
            self._origins[event.assoc] = origin
        else:
            event.assoc.acse.send_reject(*_CALLING_TITLE_NOT_RECOGNISED)
            event.assoc.kill()

    def _refused(self, event: evt.Event) -> None:
        log.warning("too many associations", address=event.assoc.requestor.address)
        self._store.count_refusal("too_many_associations")

    def _end(self, event: evt.Event) -> None:
        if origin := self._origins.pop(event.assoc, None):
            self._store.release(origin)
