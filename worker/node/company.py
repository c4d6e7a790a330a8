"""Which jobs may share a process."""

import threading

from worker.db.tables import Job, Work


class Company:
    """A series that kills its worker takes the others along, so a series' retry runs alone.

    An innocent series then loses one attempt at most.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._is_retry: dict[int, bool] = {}

    def admits(self, work: Work) -> bool:
        """If so, this thread counts as running it until it leaves."""
        retry = isinstance(work, Job) and work.attempts > 0
        with self._lock:
            if any(retry or other for other in self._is_retry.values()):
                return False
            self._is_retry[threading.get_ident()] = retry
        return True

    def leave(self) -> None:
        with self._lock:
            self._is_retry.pop(threading.get_ident(), None)
