"""`ray up`, `ray submit` and `ray down` with the shipped cluster.yaml, against two hosts with a real sshd each."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from hosts import OWN_PROCESSES, cover, listening, shell, use_home
from support import ROOT, SMALL, require_program, stored, wait_for

import scalebridge

HEAD, WORKER = "10.77.0.1", "10.77.0.2"


def prepare_account(home):
    """Root's home moves into the test's folder. Its Python has the dependencies, since no index is in reach."""
    use_home(home)
    accounts = [line for line in Path("/etc/passwd").read_text().splitlines() if not line.startswith("root:")]
    (home / "passwd").write_text("\n".join([f"root:x:0:0::{home}:/bin/bash", *accounts, ""]))
    shell(f"mount --bind {home}/passwd /etc/passwd")
    shell("mkdir ~/.ssh && cd ~/.ssh && ssh-keygen -qN '' -t ed25519 -f id_ed25519 && cp *.pub authorized_keys")
    shell(f"{sys.executable} -m venv --without-pip {home}/.scalebridge/env")
    packages = next((home / ".scalebridge/env").glob("lib/python*/site-packages"))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    (home / ".scalebridge/env/bin/ray").write_text(
        "#!/usr/bin/env python\nfrom ray.scripts.scripts import main\nmain()"
    )
    (home / ".scalebridge/env/bin/ray").chmod(0o755)
    (home / ".bashrc").write_text("export PIP_NO_INDEX=1 PIP_NO_BUILD_ISOLATION=0 PIP_CONFIG_FILE=/dev/null\n")


def start_hosts(home):
    cover("/run/sshd", "-o mode=755")
    options = f"-h {home}/.ssh/id_ed25519 -o StrictModes=no -o UsePAM=no -o PidFile=none -o PasswordAuthentication=no"
    sshd = f"{require_program('sshd')} -D -f /dev/null {options}"
    shell(f"ip link add near type veth peer name far && ip address add {HEAD}/24 dev near && ip link set near up")
    join = f"until ip link set far up; do sleep 0.1; done; ip link set lo up; ip address add {WORKER}/24 dev far"
    worker = f"{join}; hostname {WORKER}; mount -t tmpfs tmpfs /tmp/ray; {sshd}; exit"
    host = subprocess.Popen([OWN_PROCESSES[0], "--net", "--uts", *OWN_PROCESSES[1:], worker], stderr=subprocess.DEVNULL)
    wait_for(lambda: Path(f"/proc/{host.pid}/ns/net").readlink() != Path("/proc/self/ns/net").readlink(), "a namespace")
    shell(f"ip link set far netns {host.pid} && hostname {HEAD}")
    subprocess.Popen(sshd, shell=True)
    wait_for(lambda: listening(22, HEAD) and listening(22, WORKER), "sshd")


@pytest.mark.hosts
@pytest.mark.slow
def test_the_commands_as_typed(tmp_path):
    require_program("rsync")
    home, checkout = tmp_path / "home", tmp_path / "checkout"
    shutil.copytree(
        ROOT, checkout, ignore=shutil.ignore_patterns(".[!g]*", ".git", "build", "runs", "*.egg-info", "__pycache__")
    )
    text = (checkout / "cluster.yaml").read_text().replace("YOUR_USER", "root").replace("# ssh_private", "ssh_private")
    (checkout / "cluster.yaml").write_text(text.replace("ip: 127.0.0.1", f"ip: {HEAD}").replace("[]", f"[{WORKER}]"))
    prepare_account(home)
    start_hosts(home)
    os.chdir(checkout)

    shell("ray get-auth-token --generate && ray up --yes cluster.yaml")
    assert "site-packages/scalebridge" in shell(
        "ray exec cluster.yaml 'python -c \"import scalebridge; print(scalebridge)\"'"
    )
    wait_for(lambda: shell("ray exec cluster.yaml 'ray list nodes'").count("ALIVE") == 2, "the worker")
    assert listening(8265)
    assert not listening(8265, HEAD)

    assert "Report: runs/concrete/report.html" in shell("ray submit cluster.yaml pipelines/upscale.py")
    assert [case.realisations for case in scalebridge.load(home / "runs/concrete").cases] == [1000] * 4
    overrides = "--set lattice.bars=3000 --set realisations=40 --set inclusions=5,10"
    shell(f"ray submit cluster.yaml pipelines/upscale.py -- concrete --out small {overrides}")
    scalebridge.generate("concrete", tmp_path / "calm", SMALL)
    assert np.array_equal(stored(home / "small"), stored(tmp_path / "calm"))

    shell("ray down --yes cluster.yaml")
    assert not listening(6379, HEAD)
