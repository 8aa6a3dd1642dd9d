#!/usr/bin/env bash
# A study on one or many Slurm nodes. With Scalebridge's environment activated, from a shared folder:
#
#   sbatch --nodes=4 --cpus-per-task=32 cluster/templates/study.sbatch upscale concrete --out runs/concrete
#
# A job that is requeued, or submitted again, resumes.
#SBATCH --job-name=scalebridge
#SBATCH --ntasks-per-node=1
#SBATCH --time=01:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

fail() {
    echo "study.sbatch: $*" >&2
    exit 1
}
command -v scalebridge >/dev/null || fail "scalebridge is not on the PATH: activate its environment before sbatch"
(($#)) || set -- upscale concrete
cores=${SLURM_CPUS_PER_TASK:-1}
# A job that is submitted from inside another inherits that one's MPI rank, which PETSc would take for its own.
unset RAY_ADDRESS "${!PMI_@}" "${!PMIX_@}"

# On one node Scalebridge starts a private Ray of its own. It reads the number of cores from this variable.
if ((SLURM_JOB_NUM_NODES == 1)); then
    LOKY_MAX_CPU_COUNT=$cores exec scalebridge "$@"
fi

# A token, a folder and ports of its own keep this job apart from others on the same nodes.
RAY_AUTH_TOKEN=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled://
# So that a realisation that exhausts the memory is killed and recorded, and not its worker.
export RAY_memory_monitor_refresh_ms=0
scratch=$(mktemp -d /tmp/sb.XXXXXX)
steps=()
# Never `ray stop`, which would end other jobs' Ray too.
trap 'kill "${steps[@]}" 2>/dev/null || true; wait; rm -rf "$scratch"' EXIT
trap 'exit 143' TERM

common=(--block --num-cpus="$cores" --object-store-memory=200000000 --disable-usage-stats
    --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0)
step=(srun --mpi=none --overlap --kill-on-bad-exit=0 --ntasks-per-node=1 --cpus-per-task="$cores")
# The head keeps two files open for each worker, and `ray start` does not raise the usual limit of 1,024.
raised=(bash -c 'ulimit -Sn 65536 2>/dev/null || ulimit -Sn hard; exec "$@"' raised)
deadline=$((SECONDS + ${RAY_START_SECONDS:-300}))

free_port() { python -c 'import socket; print(socket.create_server(("", 0)).getsockname()[1])'; }

await() {
    until "${@:2}"; do
        for pid in "${steps[@]}"; do
            kill -0 "$pid" 2>/dev/null || fail "Ray ended while waiting for $1; its messages are above"
        done
        ((SECONDS < deadline)) || fail "gave up waiting for $1; RAY_START_SECONDS sets the limit"
        sleep 1
    done
}

# With this file in its home folder, Ray does not ask cloud metadata services where it runs.
echo '{}' >"$scratch/ray_bootstrap_config.yaml"
"${step[@]}" --nodes=1 --ntasks=1 --nodelist="$SLURMD_NODENAME" \
    env SCALEBRIDGE_HOME="$HOME" PYTHONUSERBASE="$(python -m site --user-base)" HOME="$scratch" \
    "${raised[@]}" ray start --head --port=0 --ray-client-server-port="$(free_port)" --include-dashboard=false \
    --temp-dir="$scratch" "${common[@]}" &
steps+=($!)
await "the Ray head" test -s "$scratch/ray_current_cluster"
RAY_ADDRESS=$(<"$scratch/ray_current_cluster")

others=$((SLURM_JOB_NUM_NODES - 1))
"${step[@]}" --nodes="$others" --ntasks="$others" --exclude="$SLURMD_NODENAME" \
    "${raised[@]}" ray start --address="$RAY_ADDRESS" "${common[@]}" &
steps+=($!)
export RAY_ADDRESS
await "all $SLURM_JOB_NUM_NODES nodes" python -c '
import logging, os, ray
ray.init(logging_level=logging.ERROR)
raise SystemExit(sum(node["Alive"] for node in ray.nodes()) < int(os.environ["SLURM_JOB_NUM_NODES"]))'

scalebridge "$@" &
steps+=($!)
wait $!
