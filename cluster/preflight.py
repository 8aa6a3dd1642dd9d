"""Before any solve: does every node have this package and this folder?"""

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from scalebridge.cluster.actor import require_build
from scalebridge.ensemble.errors import RefusedError
from scalebridge.ensemble.folder import Folder
from scalebridge.ensemble.provenance import build
from scalebridge.ensemble.worker import require_shared_folder

_PATIENCE_SECONDS = 120


def _probe(expected_build: str, folder: Folder, driver: str) -> None:
    require_build(expected_build)
    require_shared_folder(folder, driver)


def check_nodes(folder: Folder, driver: str) -> None:
    """Nodes that die or stay silent meanwhile are passed over: every worker checks again when it starts."""
    probe = ray.remote(num_cpus=0, max_retries=0)(_probe)
    hosts = {}
    for node in ray.nodes():
        if node["Alive"] and node["Resources"].get("CPU"):
            there = probe.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False))
            hosts[there.remote(build(), folder, driver)] = node["NodeManagerHostname"]
    for answer in ray.wait(list(hosts), num_returns=len(hosts), timeout=_PATIENCE_SECONDS)[0] if hosts else []:
        try:
            ray.get(answer)
        except ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, RefusedError):
                raise error.cause from None
            raise RefusedError(
                f"the workers on {hosts[answer]} cannot load Scalebridge {build()} "
                f"({str(error).strip().splitlines()[-1]}): install the same checkout or wheel on every node"
            ) from None
        except ray.exceptions.RayError:
            continue
