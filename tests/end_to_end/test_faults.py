"""Real processes are killed, frozen and starved. Every series ends with one outcome and report."""

import os
import socket
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from pydicom.uid import generate_uid

from tests.support.cluster import Cluster
from tests.support.instances import as_new_series, halved, read_folder, reports_in, save, small
from tests.support.processes import started
from tests.support.servers import free_port, program, storescp, storescu, wait_for


class Ward:
    """A cluster with its PACS, which keeps every copy that it is sent."""

    def __init__(self, cluster, pacs, series):
        self.cluster, self.pacs, self._series, self.sent = cluster, pacs, series, 0

    def new_study(self):
        self.sent += 1
        self.study = generate_uid()
        datasets = as_new_series(self._series, StudyInstanceUID=self.study)
        return save(datasets, self.cluster.folder / f"in-{self.sent}")

    def reach(self, stage):
        def reached():
            rows = self.cluster.rows()
            if len(rows) < self.sent:
                return False
            states = {
                "receiving": ["running"],
                "analysing": [rows[0]["state"]],
                "reporting": [rows[0]["report_state"]],
                "delivering": [d["state"] for d in rows[0]["deliveries"]],
            }[stage]
            return {"running", "done"} & set(states)

        wait_for(reached, every=0.01)

    def check(self):
        row = self.cluster.settled(self.sent)[0]
        assert (row["instances"], row["outcome"], row["reports"]) == (25, "tumour", [1])
        assert [d["state"] for d in row["deliveries"]] == ["done"]
        ours = [d for d in reports_in(self.pacs) if self.study == d.StudyInstanceUID]
        assert len(Counter(d.SOPInstanceUID for d in ours)) == 1


@pytest.fixture(scope="module", params=["serve", "cluster"])
def ward(request, data, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("ward"), free_port()
    postgres = request.getfixturevalue("postgres") if request.param == "cluster" else None
    settings = {"lease_seconds": 2, "settle_seconds": 0.2, "destination": f"PACS@127.0.0.1:{port}"}
    with storescp(folder / "pacs", port, "+uf"), Cluster(folder, postgres, **settings) as cluster:
        series = halved(read_folder(data / "dicom/gbm-study/t1c"))
        yield Ward(cluster.start(), folder / "pacs", series)


STAGES = {"receiving": "listen", "analysing": "analyse", "reporting": "deliver"}
STAGES["delivering"] = "deliver"


@pytest.mark.parametrize(
    ("stage", "victim"),
    [*((stage, "its process") for stage in STAGES), ("receiving", "broker"), ("analysing", "all")],
)
def test_kill_9(stage, victim, ward):
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(ward.cluster.send, ward.new_study())
        ward.reach(stage)
        ward.cluster.kill(STAGES[stage] if victim == "its process" else victim)
        sending.result()
    ward.check()


def test_a_frozen_worker_is_replaced(ward):
    ward.cluster.send(ward.new_study())
    ward.reach("analysing")
    frozen = ward.cluster.processes("analyse")
    for process in frozen:
        process.suspend()
    ward.check()
    wait_for(lambda: len(ward.cluster.events("process froze")) == len(frozen))


@pytest.mark.parametrize("ward", ["cluster"], indirect=True)
def test_redis_is_flushed_and_postgresql_restarted(ward):
    cluster, files = ward.cluster, ward.new_study()
    with started(cluster.folder, "web", **cluster.settings) as web:
        cluster.send(files[:-1])
        cluster.flush_redis()
        spooled = set(cluster.folder.glob("node/spool/*/*.dcm"))
        cluster.postgres.stop()
        try:
            assert "OutOfResources" in storescu(cluster.ports[0], files[-1]).stderr
            assert web.readiness() == 503
            assert set(cluster.folder.glob("node/spool/*/*.dcm")) == spooled
        finally:
            cluster.postgres.start()
        cluster.send(files[-1:])
        cluster.flush_redis()
        row = cluster.settled(ward.sent)[0]
        assert (row["instances"], row["outcome"]) == (25, "tumour")
        assert web.readiness() == 200


@pytest.mark.parametrize("fault", ["hangs", "crashes"])
def test_a_poisonous_series_is_parked_and_holds_up_no_other(fault, t1c, tmp_path):
    # The time limit binds the other series too, so beside a hang that one is a single tiny image.
    timeout, other, answer = {
        "hangs": (6, small(1), ("not_assessed", "not_head")),
        "crashes": (600, halved(t1c), ("tumour", None)),
    }[fault]
    with started(tmp_path, "listen") as node:
        storescu(node.port, *save(small(1), tmp_path / "poison"))
        (poison, *_) = (tmp_path / "node/spool").rglob("*.dcm")
        storescu(node.port, *save(other, tmp_path / "in"))
    # Opening a pipe blocks until someone writes to it, so the worker hangs on this series alone.
    poison.unlink()
    os.mkfifo(poison)
    limits = {"lease_seconds": 2, "job_timeout_seconds": timeout, "max_attempts": 1}
    with started(tmp_path, "work", **limits) as node:
        for death in (1, 2) if fault == "crashes" else ():
            wait_for(lambda: node.rows()[1]["state"] == "running")
            node.child("analyse").kill()
            wait_for(lambda n=death: len(node.events("lapsed leases freed")) == n)
        good, bad = node.settled(2)
    assert (good["outcome"], good["reason"]) == answer
    assert (bad["reason"], bad["error"]) == ("failed", "its worker died or hung")


def test_a_series_that_dies_beside_a_poisonous_one_is_tried_again_alone(tmp_path):
    with started(tmp_path, "listen") as node:
        storescu(node.port, *save(small(1) + small(1), tmp_path / "in"))
    for file in (tmp_path / "node/spool").rglob("*.dcm"):
        file.unlink()
        os.mkfifo(file)
    with started(tmp_path, "work", "--queue", "analyse", lease_seconds=2) as node:

        def states():
            return sorted(row["state"] for row in node.rows())

        wait_for(lambda: states() == ["running", "running"])
        node.child("analyse").kill()
        wait_for(lambda: states() == ["pending", "running"])
        time.sleep(4)  # long enough for the other lease to lapse, and for a free thread to look
        assert states() == ["pending", "running"]
        node.child("analyse").kill()


def test_silent_and_slow_destinations_delay_no_other(t1c, tmp_path):
    good, slow = free_port(), free_port()
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        storescp(tmp_path / "good", good),
        storescp(tmp_path / "slow", slow, "--sleep-after", "1"),
    ):
        dead = [f"DEAD{n}@127.0.0.1:{silent.getsockname()[1]}" for n in range(5)]
        names = [*dead, f"SLOW@127.0.0.1:{slow}", f"ZGOOD@127.0.0.1:{good}"]
        with started(tmp_path, destination=",".join(names), lease_seconds=2) as node:
            storescu(node.port, *save(halved(t1c), tmp_path / "in"))
            wait_for(lambda: len(node.events("delivered")) == 2)
            deliveries = node.rows()[0]["deliveries"]
            silent.close()
    assert [(d["state"], d["attempts"]) for d in deliveries].count(("running", 1)) == 5
    assert [line["attempts"] for line in node.events("delivered")] == [1, 1]


@pytest.fixture
def small_disk(tmp_path):
    """A real 64 MB file system, private to a sleeping process and reached through its root."""
    (tmp_path / "disk").mkdir()
    user = [] if os.geteuid() == 0 else ["--map-root-user"]
    script = f"mount -t tmpfs -o size=64m none {tmp_path}/disk && echo && exec sleep 3600"
    command = [program("unshare"), "--mount", *user, "sh", "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        enter = [program("nsenter"), "-t", str(holder.pid), "--mount"]
        yield enter + ["--user", "--preserve-credentials"] * bool(user), f"/proc/{holder.pid}/root"
        holder.kill()


@pytest.mark.parametrize("reserve", [20, 0], ids=["below the reserve", "to the last byte"])
def test_a_full_disk_refuses_and_then_resumes(reserve, small_disk, t1c, tmp_path):
    (enter, root), port = small_disk, free_port()
    files, filler = save(halved(t1c), tmp_path / "in"), f"{root}{tmp_path}/disk/filler"
    settings = {"data_dir": tmp_path / "disk/node", "destination": f"P@127.0.0.1:{port}"}
    with (
        storescp(tmp_path / "pacs", port),
        started(tmp_path, prefix=enter, min_free_mb=reserve, lease_seconds=2, **settings) as node,
    ):
        assert storescu(node.port, *files[:-1]).returncode == 0
        with suppress(OSError), open(filler, "wb", 0) as file:  # noqa: PTH123
            for _ in range((45 if reserve else 64) * 256):
                file.write(bytes(4096))
        assert "OutOfResources" in storescu(node.port, files[-1]).stderr
        os.truncate(filler, 0)
        assert storescu(node.port, files[-1]).returncode == 0
        wait_for(lambda: any(line["instances"] == 25 for line in node.events("analysed")))
        wait_for(lambda: node.events("delivered"))
    assert len(reports_in(tmp_path / "pacs")) == 1
