# A Ray cluster on hosts that you reach by SSH. Fill in the hosts and the user, then, from this folder:
#
#   ray get-auth-token --generate
#   ray up cluster.yaml
#   ray submit cluster.yaml pipelines/upscale.py
#   ray down cluster.yaml
#
# Each host needs python3.14 with its venv module, rsync, and the run's folder at the same path
# (a shared home will do).
cluster_name: scalebridge

provider:
  type: local
  head_ip: 127.0.0.1
  worker_ips: []

auth:
  ssh_user: YOUR_USER
  # ssh_private_key: ~/.ssh/id_ed25519

file_mounts:
  ~/.scalebridge/source: .
rsync_exclude: ["**/.git"]
rsync_filter: [".gitignore"]

setup_commands:
  - bash ~/.scalebridge/source/cluster/templates/install-node.sh cluster

# `ray stop` ends all of this user's Ray processes on the host.
# The head keeps two files open for each worker, and `ray start` does not raise the usual limit of 1,024.
head_start_ray_commands:
  - ray stop
  # Ray's second autoscaler counts the head as a worker, and would leave one of the hosts out.
  - >-
    ulimit -Sn 65536 2>/dev/null || ulimit -Sn hard;
    RAY_enable_autoscaler_v2=0 ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml
    --dashboard-host=127.0.0.1 --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - >-
    ulimit -Sn 65536 2>/dev/null || ulimit -Sn hard;
    ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
