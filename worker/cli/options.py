"""Options and error handling that the commands share."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn, TypeVar

import typer

from worker import start_up

if TYPE_CHECKING:
    from worker.node.context import Node
    from worker.settings import Settings

T = TypeVar("T")
Config = Annotated[
    Path | None,
    typer.Option(
        "--config", metavar="FILE", envvar="NEUROTRUST_CONFIG", help="A TOML file of settings."
    ),
]
DataDir = Annotated[
    Path | None,
    typer.Option("--data-dir", metavar="DIR", help="Where the spool and the default database are."),
]
Aet = Annotated[
    str | None,
    typer.Option("--aet", metavar="AET", help="The node's AE title; NEUROTRUST by default."),
]
Bind = Annotated[
    str | None,
    typer.Option("--bind", metavar="ADDRESS", help="Loopback until --allow names a sender."),
]
Port = Annotated[int | None, typer.Option("--port", help="The DICOM port; 11112 by default.")]
HttpPort = Annotated[
    int | None, typer.Option("--http-port", help="The HTTP port; 8080 by default.")
]
Allow = Annotated[
    list[str] | None,
    typer.Option("--allow", metavar="AET@HOST", help="A sender to admit. Repeat for several."),
]
Destinations = Annotated[
    list[str] | None,
    typer.Option(
        "--destination", metavar="AET@HOST:PORT", help="Where reports go. Repeat for several."
    ),
]
Model = Annotated[
    Path | None,
    typer.Option("--model", metavar="BUNDLE", help="A bundle to use instead of the shipped one."),
]
Device = Annotated[
    str | None, typer.Option("--device", metavar="auto|cpu|cuda", help="Where the networks run.")
]
Name = Annotated[
    str | None,
    typer.Argument(
        help="An id from the logs, an accession number, a patient ID, or a study or series UID."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]


def with_progress(items: Sequence[T], doing: str) -> Iterator[T]:
    """A bar on standard error, if that is a terminal."""
    if len(items) < 2 or not sys.stderr.isatty():
        yield from items
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, soft_wrap=True)
    with Progress(console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        yield from bar.track(items, description=doing)


def fail(message: str) -> NoReturn:
    typer.echo(f"error: {message}", err=True)
    raise typer.Exit(2)


@contextmanager
def explained(*errors: type[Exception]) -> Iterator[None]:
    """These errors carry a message for the user, who needs no traceback."""
    try:
        yield
    except errors as error:
        fail(str(error))


def settings_from(config: Path | None, **flags: Any) -> "Settings":
    from worker.logs import configure_logging
    from worker.settings import SettingsError, load_settings

    with explained(SettingsError):
        settings = load_settings(config, **flags)
    configure_logging(settings.log_format)
    return settings


def existing_node(
    config: Path | None, data_dir: Path | None, create: bool = False, **flags: Any
) -> "Node":
    start_up.begin()
    from worker.db.database import DatabaseError
    from worker.node.context import Node

    start_up.end()
    settings = settings_from(config, data_dir=data_dir, **flags)
    with explained(DatabaseError, OSError):
        if not (create or (settings.data_dir / "spool").is_dir()):
            fail(f"no node has run in {settings.data_dir}; give its --data-dir or --config")
        return Node.open(settings)
