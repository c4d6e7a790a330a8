"""Real peers and servers on loopback, each in a scratch folder."""

import itertools
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from pathlib import Path

import pydicom
import pytest

# DCMTK and Orthanc stall on loopback without this.
PEER_ENV = os.environ | {"TCP_NODELAY": "1"}
_FIRST_PORT = 12_000 + 2000 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 10)
_PORTS = itertools.cycle(range(_FIRST_PORT, _FIRST_PORT + 2000))


def program(name):
    """A system program, and not one of the look-alikes that pynetdicom installs beside Python."""
    postgres = [
        str(path) for path in sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    ]
    found = shutil.which(
        name, path=os.pathsep.join(["/usr/local/bin", "/usr/bin", "/usr/sbin", *postgres])
    )
    return found or pytest.skip(f"{name} is not installed")


def free_port():
    """Below the range from which connections take their ports, and apart from other workers'."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", port := next(_PORTS))):
            return port


def wait_for(condition, seconds=120, every=0.1):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(every)
    return value


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(command, port, **options):
    process = subprocess.Popen(
        list(map(str, command)),
        env=PEER_ENV,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        **options,
    )
    try:
        wait_for(lambda: is_open(port) or process.poll() is not None)
        assert process.poll() is None, f"{command[0]} did not start"
        yield process
    finally:
        process.terminate()
        process.wait()


def redis(port):
    return running(
        [program("redis-server"), "--port", port, "--bind", "127.0.0.1", "--save", ""], port
    )


class Postgres:
    def __init__(self):
        self._initdb, self._control = program("initdb"), program("pg_ctl")
        self._folder = Path(tempfile.mkdtemp())
        self._user = "postgres" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self._folder, self._user)
        self.port = free_port()
        self._run(self._initdb, "--no-sync", "-A", "trust", "-U", "test", "-E", "UTF8")

    def _run(self, *command):
        subprocess.run(
            [*command, "-D", self._folder],
            user=self._user,
            cwd=self._folder,
            check=True,
            stdout=subprocess.DEVNULL,
        )

    def start(self):
        self._run(
            self._control,
            "start",
            "-o",
            f"-p {self.port} -h 127.0.0.1 -k {self._folder} -c fsync=off",
            "-l",
            "log",
        )

    def stop(self):
        self._run(self._control, "stop", "-m", "fast")

    def close(self):
        self._run(self._control, "stop", "-m", "immediate")
        shutil.rmtree(self._folder)

    def new_database(self):
        import psycopg

        name, server = f"d{time.time_ns()}", f"postgresql://test@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"


class Orthanc:
    def __init__(self, http_port, dicom_port):
        self.url = f"http://127.0.0.1:{http_port}"
        self.destination = f"PACS@127.0.0.1:{dicom_port}"

    def call(self, path, body=None):
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        with urllib.request.urlopen(self.url + path, data) as response:
            content = response.read()
        return content if path.endswith("/file") else json.loads(content)

    def upload(self, folder):
        """Store a folder's series, and return Orthanc's id for it."""
        (series,) = {
            self.call("/instances", path.read_bytes())["ParentSeries"] for path in folder.iterdir()
        }
        return series

    def route(self, resources):
        self.call("/modalities/node/store", {"Resources": resources})

    def results(self):
        found = self.call(
            "/tools/find", {"Level": "Instance", "Query": {"Manufacturer": "neurotrust"}}
        )
        return [pydicom.dcmread(BytesIO(self.call(f"/instances/{name}/file"))) for name in found]


@contextmanager
def orthanc(folder, node_port, **more):
    http_port, dicom_port = free_port(), free_port()
    folder.mkdir()
    settings = {
        "StorageDirectory": str(folder),
        "IndexDirectory": str(folder),
        "HttpPort": http_port,
        "DicomPort": dicom_port,
        "DicomAet": "PACS",
        "DicomModalities": {"node": ["NEUROTRUST", "127.0.0.1", node_port]},
    }
    (folder / "orthanc.json").write_text(json.dumps(settings | more))
    with running([program("Orthanc"), folder / "orthanc.json"], http_port):
        yield Orthanc(http_port, dicom_port)


def dicomweb_plugin():
    plugins = sorted(Path("/usr/share/orthanc/plugins").glob("libOrthancDicomWeb.so"))
    return str(plugins[0]) if plugins else pytest.skip("Orthanc's DICOMweb plugin is not installed")


@contextmanager
def web_server(answer):
    """Yields a URL and the requests made to it. `answer(body)` gives a status and a body."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            requests.append((self.path, self.headers, body))
            status, content = answer(body)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


def storescp(folder, port, *options):
    folder.mkdir(exist_ok=True)
    return running([program("storescp"), *options, "-od", folder, port], port)


def dcmtk(name, port, *arguments, title="PACS"):
    command = [program(name), "-aet", title, "-aec", "NEUROTRUST", "127.0.0.1", port, *arguments]
    return subprocess.run(
        list(map(str, command)), env=PEER_ENV, capture_output=True, text=True, errors="replace"
    )


def storescu(port, *paths):
    return dcmtk("storescu", port, "-v", "+sd", "+r", *paths)


def dciodvfy_errors(path):
    checked = subprocess.run(
        [program("dciodvfy"), path], capture_output=True, text=True, errors="replace"
    )
    return {line for line in checked.stderr.splitlines() if "Error" in line}


def neurotrust_command():
    return os.environ.get("NEUROTRUST_TEST_COMMAND") or str(
        Path(sys.executable).with_name("neurotrust")
    )
