"""What all commands share: options, the meaning of exit codes, and a stdout that holds only the result."""

import json
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from scalebridge.errors import InputError, RunFailed
from scalebridge.formatting import printable

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on stdout, and nothing else there.")]
StudyName = Annotated[str, typer.Argument(metavar="STUDY", help="A preset's name or a YAML file.")]
RunFolder = Annotated[str, typer.Argument(metavar="DIR", help="A run's folder.")]
Sets = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a key of the study.")]
Address = Annotated[str | None, typer.Option(help="Join this Ray cluster: HOST:PORT, or auto. Default: RAY_ADDRESS.")]
Out = Annotated[str | None, typer.Option(metavar="DIR", help="The run's folder, or s3://…  Default: runs/STUDY.")]
RetryFailed = Annotated[bool, typer.Option("--retry-failed", help="Solve the failed realisations again.")]


def default_folder(study: str) -> str:
    return f"{os.environ.get('SCALEBRIDGE_RUNS', 'runs')}/{Path(study).stem}"


@contextmanager
def working() -> Iterator[None]:
    """Send whatever libraries and users' simulators print to stderr, and turn known errors into exit codes."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    on_termination = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except InputError as error:
        _leave(2, f"error: {error}")
    except RunFailed as error:
        _leave(1, f"error: {error}")
    except KeyboardInterrupt:
        _leave(1, "interrupted: a study keeps what was finished, and the same command resumes it")
    finally:
        signal.signal(signal.SIGTERM, on_termination)
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
    if not _speaks():
        raise typer.Exit


def _speaks() -> bool:
    """Under mpiexec every rank has the same outcome, and only the first reports it."""
    return "mpi4py.MPI" not in sys.modules or sys.modules["mpi4py.MPI"].COMM_WORLD.rank == 0


def print_json(content: dict[str, Any]) -> None:
    print(json.dumps(content, allow_nan=False))


def _leave(code: int, message: str) -> NoReturn:
    if _speaks():
        print(printable(message), file=sys.stderr)
    raise typer.Exit(code)
