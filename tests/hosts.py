"""Real servers for tests marked `hosts`. Nothing needs stopping: it all ends with the test's namespaces."""

import os
import secrets
import socket
import subprocess
from pathlib import Path

from support import wait_for

# A host's processes, which all die when this one does.
OWN_PROCESSES = ["unshare", "--pid", "--mount-proc", "--fork", "--kill-child", "sh", "-c"]


def shell(command, **options):
    result = subprocess.run(command, shell=True, capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)
    assert result.returncode == 0, f"{command}\n{result.stdout[-3000:]}\n{result.stderr[-3000:]}"
    return result.stdout


def listening(port, host="127.0.0.1"):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


def cover(path, options=""):
    """Hide a folder under an empty one that only this test sees."""
    Path(path).mkdir(exist_ok=True, parents=True)
    shell(f"mount -t tmpfs {options} tmpfs {path}")


def use_home(folder):
    folder.mkdir(exist_ok=True)
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(HOME=str(folder), RAY_USAGE_STATS_ENABLED="0")
    cover("/tmp/ray")


class Cluster:
    """A head without cores, and nodes that come and go."""

    address = "127.0.0.1:6379"

    def __init__(self, folder, dashboard=False):
        self._folder = folder
        use_home(folder / "home")
        os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(16)
        self._start("head", f"--head --port=6379 --num-cpus=0 --include-dashboard={dashboard}")

    def add_node(self, name, before="true", cores=1, gpus=0):
        return self._start(name, f"--address={self.address} --num-cpus={cores} --num-gpus={gpus}", before)

    def _start(self, name, options, before="true"):
        small = "--object-store-memory=80000000 --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0"
        log = self._folder / f"{name}.log"
        with log.open("w") as output:
            command = f"{before} && TOY_NODE={name} ray start {options} {small} --block; exit"
            node = subprocess.Popen([*OWN_PROCESSES, command], stdout=output, stderr=output)
        wait_for(lambda: "Ray runtime started" in log.read_text() or node.poll() is not None, f"the node {name}")
        assert node.poll() is None, log.read_text()
        return node
