"""What C-STORE and STOW-RS share: where instances go, and the status that each gets."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol
from uuid import uuid4

import structlog

from dicom_io.identity import Identity
from dicom_io.peers import Sender
from dicom_io.unsuitable import InstanceTooLargeError

log = structlog.get_logger()
SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND, UNEXPECTED = 0x0000, 0xA700, 0xC000, 0xC211


class CannotStoreError(Exception):
    """The instance is not durable; the sender should try again later."""


@dataclass(frozen=True)
class Origin:
    """One association or HTTP request."""

    title: str
    address: str
    name: str = field(default_factory=lambda: uuid4().hex)

    def __str__(self) -> str:
        return f"{self.title}@{self.address}"


class Store(Protocol):
    max_bytes: int

    def store(self, content: bytes, origin: Origin, urgent: bool = False) -> Identity:
        """Return only when the instance would survive a crash."""

    def release(self, origin: Origin) -> None:
        """The sender has finished, however it did."""

    def count_refusal(self, cause: str) -> None:
        """Must not block or raise: the database may be the cause."""


@dataclass(frozen=True)
class Receipt:
    status: int
    comment: str = ""
    identity: Identity | None = None


def is_admitted(origin: Origin, senders: Sequence[Sender], store: Store) -> bool:
    admitted = any(sender.admits(origin.title, origin.address) for sender in senders)
    if not admitted:
        log.warning("sender not allowed", sender=str(origin))
        store.count_refusal("sender_not_allowed")
    return admitted


def receive(store: Store, content: bytes | None, origin: Origin, urgent: bool = False) -> Receipt:
    """`content` is None for an instance that outgrew the limit and was dropped as it came."""
    try:
        if content is None or len(content) > store.max_bytes:
            raise InstanceTooLargeError(store.max_bytes)
        return Receipt(SUCCESS, identity=store.store(content, origin, urgent))
    except (CannotStoreError, InstanceTooLargeError) as error:
        log.error("instance refused", sender=str(origin), cause=str(error))
        # "Out of resources" invites a retry, which cannot help an instance that is too large.
        transient = isinstance(error, CannotStoreError)
        store.count_refusal("out_of_resources" if transient else "too_large")
        return Receipt(OUT_OF_RESOURCES if transient else CANNOT_UNDERSTAND, str(error)[:64])
    except Exception as error:  # one instance must not end its association
        log.error("instance refused", sender=str(origin), cause=type(error).__name__)
        return Receipt(UNEXPECTED, "the instance could not be stored")
