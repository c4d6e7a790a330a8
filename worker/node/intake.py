"""Makes a received instance durable, and reopens its series."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from io import BytesIO

import structlog
from sqlalchemy import delete, update
from sqlalchemy.exc import IntegrityError, SQLAlchemyError
from sqlalchemy.orm import Session

from dicom_io.identity import Identity, NotDicomError, read_identity
from dicom_io.storage import CannotStoreError, Origin
from worker.db import counts
from worker.db.arrivals import Arrival, add_instance, hold_series, known_copy
from worker.db.grouping import GroupedWriter
from worker.db.tables import Hold, Job, State
from worker.digests import content_digest, digest
from worker.logs import describe
from worker.node.context import Node
from worker.node.spool import new_name
from worker.node.triage import keywords_for, triage

log = structlog.get_logger()
_BULK = 12


class Intake:
    def __init__(self, node: Node, on_due: Callable[[], None] = lambda: None) -> None:
        self._node, self._on_due = node, on_due
        self._sent: dict[Origin, Counter[str]] = defaultdict(Counter)
        self._keywords = keywords_for(node.settings)
        self._refusals = Counter[str]()
        self._rows = GroupedWriter(node.database)
        self._files = ThreadPoolExecutor(node.settings.max_associations)
        self.max_bytes = node.settings.max_instance_mb << 20

    def store(self, content: bytes, origin: Origin, urgent: bool = False) -> Identity:
        """The file goes to disk while its rows are prepared. They commit once it is there."""
        spool, name = self._node.spool, new_name(".dcm")
        try:
            identity = read_identity(BytesIO(content), self._keywords, self.max_bytes)
        except NotDicomError:
            # It is kept, alone in a study of its own, where `jobs` shows it as unreadable.
            own = content_digest(content)
            identity = Identity(own, own, own)
        series_id = digest(identity.study_uid, identity.series_uid)
        try:
            spool.check_space(len(content))
            written = self._files.submit(spool.write_as, series_id, name, content)
            checksum = content_digest(content)
            sorted_as = triage(self._node.settings, identity.header, origin, urgent)
            arrival = Arrival(
                identity, origin, sorted_as.priority, sorted_as.hold, series_id, checksum, name
            )
            self._commit(arrival, written)
        except (OSError, SQLAlchemyError) as error:
            raise CannotStoreError(describe(error)) from error
        self._sent[origin][series_id] += 1
        return identity

    def release(self, origin: Origin) -> None:
        """A sender that brought a series in bulk is likely done with it, so nothing need settle."""
        bulk = [series for series, count in self._sent.pop(origin, {}).items() if count >= _BULK]
        try:
            with self._node.database.write() as session:
                session.execute(delete(Hold).where(Hold.association == origin.name))
            for series in bulk:
                with self._node.database.write() as session:
                    waiting = update(Job).filter_by(series_id=series, state=State.PENDING)
                    session.execute(waiting.values(due_at=time.time()))
                self._on_due()
        except SQLAlchemyError as error:
            log.warning("a series stays held until its lease ends", cause=describe(error))

    def count_refusal(self, cause: str) -> None:
        self._refusals[cause] += 1

    def save_refusals(self) -> None:
        for cause, count in (+self._refusals.copy()).items():
            with self._node.database.write() as session:
                counts.add(session, cause, {"refusals": count})
            self._refusals[cause] -= count

    def _commit(self, arrival: Arrival, written: Future[None], first_try: bool = True) -> None:
        unused: str | None = arrival.file

        def record(session: Session) -> str | None:
            nonlocal unused
            replaced = self._record(session, arrival)
            written.result()
            unused = None  # a commit that seems to fail may have gone through, so both files stay
            return replaced

        try:
            unused = self._rows.write(record)
        except IntegrityError:  # another association created the study at the same moment
            if not first_try:
                raise
            unused = None
            self._commit(arrival, written, first_try=False)
        finally:
            written.exception()
            self._node.spool.remove(arrival.series_id, [unused])

    def _record(self, session: Session, arrival: Arrival) -> str | None:
        """Add the instance, and return the file that is then not needed."""
        settings, now = self._node.settings, time.time()
        hold_series(session, arrival, now, now + settings.lease_seconds)
        known = known_copy(session, arrival)
        checksum, replaced = known or (None, None)
        if (
            checksum == arrival.digest
            and replaced
            and self._node.spool.path(arrival.series_id, replaced).exists()
        ):
            return arrival.file
        add_instance(session, arrival, known is not None, now, now + settings.settle_seconds)
        return replaced
