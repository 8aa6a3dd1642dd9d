"""Starting Ray on this machine, or joining a cluster."""

import logging
import os
import re
import secrets
import signal
import site
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from scalebridge.ensemble.errors import RefusedError

_QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_REPORT_URL": "disabled://"}
# Ray's own switch for "this is a laptop": it then listens on and connects to 127.0.0.1 only.
_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
# Ray's monitor kills workers when memory runs out. The kernel kills the simulator at fault, and its worker records it.
_NO_MEMORY_MONITOR = {"RAY_memory_monitor_refresh_ms": "0"}
_SET_BY_RAY = ("PYTHONBREAKPOINT", "RAY_CLIENT_MODE")
# What `srun` and `mpiexec` tell a rank. PMIX_MCA_* are the user's settings.
_OF_AN_MPI_RANK = re.compile("PMI_|PMIX_(?!MCA_)|OMPI_COMM_WORLD_")
_SMALLEST_OBJECT_STORE = 80 * 2**20
# Ray puts sockets under its folder, and a socket's whole path must fit 107 bytes.
_LONGEST_TEMPORARY_ROOT = 24


def cluster_address(address: str | None) -> str | None:
    """The cluster to join: the one given, else RAY_ADDRESS. None means a private Ray on this machine."""
    address = address or os.environ.get("RAY_ADDRESS")
    if not address or address == "local" or already_connected():
        return None
    if "://" in address:
        raise RefusedError(f"{address} is not a cluster's own address: use HOST:PORT on a node, or `ray job submit`")
    if address != "auto":
        _require_listener(address)
    return address


def already_connected() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


def cluster_cores() -> int:
    import ray

    return int(ray.cluster_resources().get("CPU", 0))


@contextmanager
def ray_runtime(address: str | None, cores: int, environment: Mapping[str, str] | None = None) -> Iterator[None]:
    """Be connected to Ray for a while. A connection that the caller has made is used, and left open."""
    if already_connected():
        yield
        return
    on_termination = signal.getsignal(signal.SIGTERM)
    with ExitStack() as stack:
        stack.callback(_handle_termination, on_termination)
        stack.enter_context(_environment({name: os.environ.get(name) for name in _SET_BY_RAY}))
        stack.enter_context(_environment(_QUIET | dict(environment or {})))
        if address:
            _join(stack, address)
        else:
            _start_private(stack, cores)
        _handle_termination(on_termination)
        yield


def _handle_termination(handler: Any) -> None:
    """Ray answers SIGTERM with a native stack dump, and forgets the caller's handler when it shuts down."""
    # Only the main thread may set one, and only one that Python knows.
    with suppress(ValueError, TypeError):
        signal.signal(signal.SIGTERM, handler)


def _join(stack: ExitStack, address: str) -> None:
    import ray

    stack.callback(ray.shutdown)
    try:
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, RuntimeError, ray.exceptions.AuthenticationError) as error:
        raise RefusedError(f"cannot join the Ray cluster at {address}: {error}") from error


def _require_listener(address: str) -> None:
    """Ray itself would keep trying a wrong address for many minutes."""
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except (OSError, ValueError, OverflowError) as error:
        raise RefusedError(
            f"no Ray cluster answers at {address}: give its HOST:PORT, or unset RAY_ADDRESS to run here"
        ) from error


def _start_private(stack: ExitStack, cores: int) -> None:
    root = tempfile.gettempdir()
    home = Path(tempfile.mkdtemp(prefix="sb", dir=root if len(root) <= _LONGEST_TEMPORARY_ROOT else "/tmp"))
    command = [sys.executable, "-m", "scalebridge.cluster.janitor", str(home)]
    janitor = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, text=True, start_new_session=True))
    # Finding this file in its home folder keeps Ray from asking cloud metadata services where it runs.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    (home / ".ray").mkdir(mode=0o700)
    (home / ".ray" / "auth_token").touch(mode=0o600)
    (home / ".ray" / "auth_token").write_text(secrets.token_hex(32))
    stack.enter_context(_environment(_LOOPBACK | _NO_MEMORY_MONITOR | {"SCALEBRIDGE_HOME": str(Path.home())}))
    import ray
    from ray._private import node, ray_constants
    from ray._raylet import AuthenticationTokenLoader

    from scalebridge.cluster.lean import LeanNode

    stack.callback(setattr, node, "Node", node.Node)
    node.Node = LeanNode  # type: ignore[misc]

    # Ray reads the loopback switch on import, which the caller may have done already.
    stack.callback(setattr, ray_constants, "ENABLE_RAY_CLUSTER", ray_constants.ENABLE_RAY_CLUSTER)
    ray_constants.ENABLE_RAY_CLUSTER = False

    # Ray remembers the first token that a process reads, and this one is valid for this runtime only.
    AuthenticationTokenLoader.instance().reset_cache()
    stack.callback(AuthenticationTokenLoader.instance().reset_cache)

    others = set(psutil.Process().children(recursive=True))
    stack.callback(ray.shutdown)
    try:
        with _environment({"HOME": str(home), "PYTHONUSERBASE": site.getuserbase()}):
            ray.init(
                address="local",
                num_cpus=cores,
                include_dashboard=False,
                object_store_memory=_SMALLEST_OBJECT_STORE,
                logging_level=logging.ERROR,
                log_to_driver=False,
                _temp_dir=str(home),
            )
    finally:
        started = set(psutil.Process().children()) - others
        _entrust(janitor, started)
        stack.callback(_entrust, janitor, started)


def _entrust(janitor: subprocess.Popen, roots: set[psutil.Process]) -> None:
    for root in roots:
        with suppress(psutil.NoSuchProcess, BrokenPipeError):
            family = [root, *root.children(recursive=True)]
            print(*(process.pid for process in family), sep="\n", file=janitor.stdin, flush=True)


def restore_home() -> None:
    """In a worker of a private Ray: give the user's code the user's home folder back."""
    if home := os.environ.get("SCALEBRIDGE_HOME"):
        os.environ["HOME"] = home


def leave_mpi_job() -> None:
    """In a worker: whatever started Ray may have been an MPI rank, and PETSc would crash posing as that rank."""
    _set_variables({name: None for name in os.environ if _OF_AN_MPI_RANK.match(name)})


@contextmanager
def _environment(values: Mapping[str, str | None]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    _set_variables(values)
    try:
        yield
    finally:
        _set_variables(before)


def _set_variables(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
