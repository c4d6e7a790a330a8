"""Connections and transactions, alike on SQLite and PostgreSQL."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib.resources import files
from typing import Any

from sqlalchemy import create_engine, event, func, inspect, make_url, select, text
from sqlalchemy.exc import ArgumentError, OperationalError
from sqlalchemy.orm import Session

from worker.db.tables import Study

SCHEMA_VERSION = "0001"
_MIGRATION_LOCK = 0x6E6575726F


class DatabaseError(Exception):
    """The message says what is wrong with the database."""


class Database:
    def __init__(self, url: str) -> None:
        try:
            address = make_url(url)
            self._sqlite = address.get_backend_name() == "sqlite"
            self.engine = create_engine(
                address if self._sqlite else address.set(drivername="postgresql+psycopg"),
                connect_args={"timeout": 20} if self._sqlite else {"connect_timeout": 5},
                hide_parameters=True,
                pool_pre_ping=not self._sqlite,
                max_overflow=30,
            )
        except (ArgumentError, ValueError) as error:
            raise DatabaseError(
                "database_url is not a URL such as postgresql://user:password@host/name"
            ) from error
        except ImportError as error:
            raise DatabaseError("PostgreSQL needs the `postgres` extra") from error
        # SQLite has one writer, and its own way of waiting for it is to sleep.
        self._turn: AbstractContextManager[Any] = (
            threading.Lock() if self._sqlite else nullcontext()
        )
        if self._sqlite:
            event.listen(self.engine, "connect", _prepare_sqlite)

    @property
    def has_one_writer(self) -> bool:
        return self._sqlite

    def read(self) -> Session:
        return Session(self.engine)

    @contextmanager
    def write(self) -> Iterator[Session]:
        with self._turn, Session(self.engine, expire_on_commit=False) as session, session.begin():
            if self._sqlite:
                session.connection().exec_driver_sql("BEGIN IMMEDIATE")
            yield session

    def scrub(self) -> None:
        """Clear deleted rows out of SQLite's log. PostgreSQL reuses their space by itself."""
        if self._sqlite:
            with self.engine.connect() as connection:
                busy, *_ = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()
            if busy:
                raise DatabaseError("the database's log is in use and was not cleared; try again")

    def upgrade(self) -> None:
        """Bring the schema up to date. Processes that start together take turns."""
        try:
            with self.read() as session:
                known = inspect(session.connection()).has_table("alembic_version")
                if (
                    known
                    and session.scalar(text("SELECT version_num FROM alembic_version"))
                    == SCHEMA_VERSION
                ):
                    return
            self._migrate()
        except OperationalError as error:
            raise DatabaseError(f"cannot open the database: {error.orig}") from error

    def _migrate(self) -> None:
        from alembic import command, config, util

        with self.write() as session:
            if not self._sqlite:
                session.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            settings = config.Config(attributes={"connection": session.connection()})
            settings.set_main_option("script_location", str(files("migrations")).replace("%", "%%"))
            try:
                command.upgrade(settings, "head")
            except util.CommandError as error:
                raise DatabaseError(
                    "the database was written by a later release; upgrade neurotrust"
                ) from error


def lock_study(session: Session, study_id: str) -> Study | None:
    return session.get(Study, study_id, with_for_update=True)


def _prepare_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = None
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")
