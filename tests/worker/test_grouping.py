import threading
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import select

from tests.support.servers import wait_for
from worker.db.database import Database
from worker.db.grouping import GroupedWriter
from worker.db.tables import Pause


def written_together(folder, names):
    """Each name's outcome and transaction, and the names stored, when all wait behind one write."""
    database, opened = Database(f"sqlite:///{folder}/db"), threading.Event()
    database.upgrade()
    writer = GroupedWriter(database)

    def first(_):
        opened.set()
        wait_for(lambda: len(writer._waiting) == len(names), every=0.01)

    def add(name):
        return writer.write(lambda session: session.add(Pause(route=name)) or session)

    with ThreadPoolExecutor(len(names) + 1) as pool:
        pool.submit(writer.write, first)
        opened.wait()
        outcomes = [pool.submit(add, name) for name in names]
    with database.read() as session:
        return outcomes, sorted(session.scalars(select(Pause.route)))


def test_writes_that_wait_share_a_transaction(tmp_path):
    outcomes, stored = written_together(tmp_path, "abc")
    assert stored == ["a", "b", "c"]
    assert len({outcome.result() for outcome in outcomes}) == 1


def test_one_that_fails_does_not_cost_the_others_theirs(tmp_path):
    outcomes, stored = written_together(tmp_path, "abbc")
    assert stored == ["a", "b", "c"]
    assert [bool(outcome.exception()) for outcome in outcomes].count(True) == 1
