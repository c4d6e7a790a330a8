"""Group commit: writes that come while one is committing share the next transaction."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from sqlalchemy.orm import Session

from worker.db.database import Database

T = TypeVar("T")
Write = tuple[Callable[[Session], Any], Future[Any]]


class GroupedWriter:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting = deque[Write]()
        self._leading = threading.Lock()

    def write(self, change: Callable[[Session], T]) -> T:
        """Returns once committed. `change` runs again, alone, if its group is rolled back."""
        outcome = Future[T]()
        if not self._database.has_one_writer:
            self._commit([(change, outcome)])
            return outcome.result()
        self._waiting.append((change, outcome))
        with self._leading:
            if not outcome.done():
                self._commit([self._waiting.popleft() for _ in range(len(self._waiting))])
        return outcome.result()

    def _commit(self, group: list[Write]) -> None:
        results, changing = [], False
        try:
            with self._database.write() as session:
                changing = True
                for change, _ in group:
                    results.append(change(session))
                    session.flush()
                    session.expunge_all()
                changing = False
        except Exception as error:  # each caller gets its own
            for write in group:
                if changing and len(group) > 1:
                    self._commit([write])
                else:
                    write[1].set_exception(error)
        else:
            for (_, outcome), result in zip(group, results, strict=True):
                outcome.set_result(result)
