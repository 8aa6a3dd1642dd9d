import subprocess
import sys

import numpy as np
import pytest
from support import PROGRAM

from scalebridge.ensemble import cgroups, resources
from scalebridge.ensemble.errors import RefusedError

MB = 10**6
UNLIMITED = 9223372036854771712


def v1(limit, used, cache=0):
    # `cache` and `total_cache` include shared memory, which cannot be dropped.
    stat = f"total_cache {used}\ninactive_file 0\ntotal_active_file {cache // 4}\ntotal_inactive_file {cache * 3 // 4}"
    return {"memory.limit_in_bytes": limit, "memory.usage_in_bytes": used, "memory.stat": stat}


def v2(limit, used, cache=0, high="max"):
    stat = f"anon 1\nfile {used}\nactive_file {cache // 4}\ninactive_file {cache * 3 // 4}"
    return {"memory.max": limit, "memory.high": high, "memory.current": used, "memory.stat": stat}


# The process's groups, the root and type of the mount, the groups' files, and the bytes that are left.
MACHINES = {
    "Slurm on v1": (
        "5:cpu,cpuacct:/other\n4:memory:/slurm/job_7/step_0\n0::/",
        "/",
        "cgroup",
        {
            "": v1(UNLIMITED, 900 * MB),
            "slurm/job_7": v1(100 * MB, 70 * MB, 20 * MB),
            "slurm/job_7/step_0": v1(UNLIMITED, MB),
            "other": v1(MB, 0),
        },
        50 * MB,
    ),
    "Slurm on v2, with another step at work": (
        "0::/slurm/job_7/step_0/task_0",
        "/",
        "cgroup2",
        {
            "slurm/job_7": v2(100 * MB, 90 * MB, 20 * MB),
            "slurm/job_7/step_0": v2(80 * MB, 10 * MB),
            "slurm/job_7/step_0/task_0": v2("max", 10 * MB),
        },
        30 * MB,
    ),
    "systemd's MemoryHigh": ("0::/a:b.scope", "/", "cgroup2", {"a:b.scope": v2("max", MB, high=41 * MB)}, 40 * MB),
    "Docker on v1": (
        "4:memory:/docker/abc/inner",
        "/docker/abc",
        "cgroup",
        {"": v1(90 * MB, 10 * MB), "inner": v1(70 * MB, 10 * MB)},
        60 * MB,
    ),
    "a container full of cache": ("0::/", "/", "cgroup2", {"": v2(100 * MB, 100 * MB, 80 * MB)}, 80 * MB),
    "over its limit": ("0::/", "/", "cgroup2", {"": v2(100 * MB, 101 * MB)}, 0),
}


@pytest.mark.parametrize("machine", MACHINES)
def test_the_tightest_of_nested_control_groups_counts(machine, tmp_path, monkeypatch):
    own, root, kind, groups, left = MACHINES[machine]
    (tmp_path / "cgroup").write_text(own + "\n")
    (tmp_path / "mountinfo").write_text(
        "22 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw\n"
        f"36 32 0:33 {root} {tmp_path}/tree rw,relatime shared:9 - {kind} cgroup rw,memory\n"
    )
    for group, files in groups.items():
        (tmp_path / "tree" / group).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (tmp_path / "tree" / group / name).write_text(f"{content}\n")
    monkeypatch.setattr(cgroups.memory_left, "__defaults__", (tmp_path,))
    assert resources.usable_memory(processes=4) == left
    with pytest.raises(RefusedError, match="limit of this job or container: crop it"):
        resources.require_memory(left + 1, "this", "crop it")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these limits")
@pytest.mark.parametrize("option", ["-v", "-d"])
def test_what_is_reported_under_a_ulimit_is_what_can_be_allocated(option):
    code = """
import mmap
from scalebridge.ensemble.resources import usable_memory
free = usable_memory()
print(round(usable_memory(processes=2) / free))
for share in 0.95, 1.05:
    try:
        mmap.mmap(-1, int(share * free), mmap.MAP_PRIVATE).close()
        print("fits")
    except OSError:
        print("refused")
"""
    command = ["sh", "-c", f'ulimit {option} 200000; exec "$@"', "sh", sys.executable, "-c", code]
    assert subprocess.run(command, capture_output=True, text=True).stdout.split() == ["2", "fits", "refused"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this limit")
def test_an_image_too_large_for_the_ulimit_is_refused(tmp_path):
    np.lib.format.open_memmap(tmp_path / "scan.npy", "w+", np.uint8, (400, 400, 400))
    command = ["sh", "-c", 'ulimit -v 2000000; exec "$@"', "sh", *PROGRAM, "permeability", tmp_path / "scan.npy"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, "free under `ulimit -v`" in result.stderr) == (2, True), result.stderr
