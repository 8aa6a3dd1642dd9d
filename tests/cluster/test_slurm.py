"""The sbatch script under a real Slurm with two nodes on one host."""

import os
import re
import resource
import subprocess

import numpy as np
import psutil
import pytest
from hosts import cover, shell, use_home
from support import ROOT, SMALL, require_program, sets, snapshot, stored, wait_for

import scalebridge

STUDY = SMALL | {"realisations": 3000, "chunk": 20, "workers": None}
CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket=/run/munge/socket
StateSaveLocation={folder}/state
# Short, because it holds sockets.
SlurmdSpoolDir=/run/munge/spool-%n
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
# As on most clusters, `srun` gives each task an MPI rank unless it is told not to.
MpiDefault=pmi2
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=2
ReturnToService=2
NodeName=one NodeHostname=localhost NodeAddr=127.0.0.1 Port=17001 CPUs=2
NodeName=two NodeHostname=localhost NodeAddr=127.0.0.1 Port=17002 CPUs=2
PartitionName=all Nodes=one,two Default=YES State=UP
"""


def start_slurm(folder):
    use_home(folder / "home")
    cover("/run/munge", "-o mode=755")
    # Slurm resolves no name on a host whose only address is loopback.
    shell("ip link add near type veth peer name far && ip address add 10.77.0.1/24 dev near && ip link set near up")
    (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder))
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    files = "--key-file=/run/munge/key --socket=/run/munge/socket --seed-file=/run/munge/seed --log-file=/run/munge/log"
    shell(f"{require_program('mungekey')} --create --keyfile=/run/munge/key && munged --force {files}")
    for daemon in ("slurmctld -D", "slurmd -D -N one", "slurmd -D -N two"):
        require_program(daemon.split()[0])
        subprocess.Popen(daemon.split(), cwd=folder, stderr=(folder / "slurm.log").open("a"))
    wait_for(lambda: shell("sinfo --noheader --format='%D %T' || true").strip() == "2 idle", "Slurm", 60)


def submit(folder, name, nodes, study=STUDY, **environment):
    command = ["sbatch", "--parsable", f"--nodes={nodes}", "--cpus-per-task=1", f"--output={name}.log"]
    arguments = [ROOT / "cluster/templates/study.sbatch", "generate", "concrete", "--out", name, *sets(study)]
    return subprocess.check_output(command + arguments, cwd=folder, env=os.environ | environment, text=True).strip()


def state(job):
    return re.search(r"JobState=(\w+)", shell(f"scontrol show job {job}"))[1]


def outcome(job):
    return wait_for(lambda: (now := state(job)) in ("COMPLETED", "FAILED") and now, f"job {job}", 400)


@pytest.mark.hosts
@pytest.mark.slow
@pytest.mark.timeout(900)
def test_jobs_share_nodes_resume_when_requeued_and_fail_loudly(tmp_path):
    scalebridge.generate("concrete", tmp_path / "calm", STUDY | {"workers": 0, "chunk": 1000})
    start_slurm(tmp_path)

    def marks(name):
        return snapshot(tmp_path / name / "ensemble.zarr/progress/marks/c")

    steady, requeued = submit(tmp_path, "steady", 2), submit(tmp_path, "requeued", 2)
    wait_for(lambda: len(marks("requeued")) > 3 or state(requeued) == "FAILED", "the job to work")
    assert (state(steady), state(requeued)) == ("RUNNING", "RUNNING"), (tmp_path / "requeued.log").read_text()
    shell(f"scontrol requeue {requeued}")
    wait_for(lambda: state(requeued) == "PENDING", "the requeue")
    finished = marks("requeued")
    assert 3 < len(finished) < 300
    shell(f"scontrol update JobId={requeued} StartTime=now")
    single = submit(tmp_path, "single", 1)
    for name, job in (("steady", steady), ("requeued", requeued), ("single", single)):
        assert outcome(job) == "COMPLETED", (tmp_path / f"{name}.log").read_text()
        assert np.array_equal(stored(tmp_path / name), stored(tmp_path / "calm"))
    assert finished.items() <= marks("requeued").items()

    # Ray refuses to start with this setting.
    assert outcome(submit(tmp_path, "broken", 2, RAY_OVERRIDE_RESOURCES="nonsense")) == "FAILED"
    assert "study.sbatch: Ray ended while waiting" in (tmp_path / "broken.log").read_text()
    wait_for(
        lambda: not [each for each in psutil.process_iter() if re.match("ray|gcs", each.name())], "Ray to be gone", 30
    )


@pytest.mark.hosts
@pytest.mark.slow
def test_ray_gets_open_files_and_no_mpi_rank_so_that_petsc_runs(tmp_path):
    study = SMALL | {"solver": "petsc", "realisations": 40, "chunk": 2}
    scalebridge.generate("concrete", tmp_path / "calm", study)
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))
    start_slurm(tmp_path)
    # As if submitted from inside another job.
    job = submit(tmp_path, "run", 2, study | {"workers": None}, PMI_FD="9", PMI_RANK="3", PMI_SIZE="4")

    def raylets():
        return [each for each in psutil.process_iter(["name"]) if each.info["name"] == "raylet"]

    wait_for(lambda: len(raylets()) == 2, "both nodes")
    for raylet in raylets():
        assert raylet.rlimit(psutil.RLIMIT_NOFILE)[0] == min(hard, 65536)
        assert not [name for name in raylet.environ() if name.startswith(("PMI_", "PMIX_"))]
    assert outcome(job) == "COMPLETED", (tmp_path / "run.log").read_text()
    assert np.array_equal(stored(tmp_path / "run"), stored(tmp_path / "calm"))
