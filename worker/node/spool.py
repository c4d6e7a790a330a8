"""Files on disk: one folder for each series, and names that say nothing about their content."""

import errno
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from worker.settings import Settings


class Spool:
    def __init__(self, settings: Settings) -> None:
        self.root = settings.data_dir / "spool"
        self._reserve = settings.min_free_mb * 2**20
        for folder in (settings.data_dir, self.root):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        _sync(settings.data_dir)

    def path(self, series_id: str, name: str) -> Path:
        return self.root / series_id / name

    def check_space(self, size: int = 0) -> None:
        """The reserve is left for results and the database, so that accepted work can finish."""
        if shutil.disk_usage(self.root).free - size < self._reserve:
            raise OSError(errno.ENOSPC, "free space in the spool is below min_free_mb")

    def write(self, series_id: str, content: bytes, suffix: str) -> str:
        """Write durably under a new name. A file counts only once the database names it."""
        name = new_name(suffix)
        self.write_as(series_id, name, content)
        return name

    def write_as(self, series_id: str, name: str, content: bytes) -> None:
        folder = self.root / series_id
        with suppress(FileExistsError):
            folder.mkdir(0o700)
            _sync(self.root)
        try:
            with (folder / name).open("xb") as file:
                file.write(content)
                file.flush()
                os.fdatasync(file.fileno())
            _sync(folder)
        except OSError:
            self.remove(series_id, [name])
            raise

    def remove(self, series_id: str, names: Iterable[str | None]) -> None:
        for name in filter(None, names):
            self.path(series_id, name).unlink(missing_ok=True)

    def remove_folder(self, series_id: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.root / series_id)

    def remove_older(self, series_id: str, moment: float) -> None:
        """Delete files last written before `moment`, and the folder if that empties it."""
        for path in self.root.glob(f"{series_id}/*"):
            if path.stat().st_mtime < moment:
                path.unlink()
        with suppress(OSError):
            (self.root / series_id).rmdir()


def new_name(suffix: str) -> str:
    return uuid4().hex + suffix


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
