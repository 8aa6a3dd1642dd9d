# An autoscaling cluster on AWS with CPU and GPU workers. Fill in what is in capitals, then, from the checkout:
#
#   ray get-auth-token --generate
#   ray up cluster/templates/aws.yaml
#   ray submit cluster/templates/aws.yaml pipelines/upscale.py
#
# The image needs Python 3.11 or newer as python3 and, for the GPU workers, NVIDIA's driver.
# The instance profile needs access to the bucket and, on the head, the right to start instances.
cluster_name: scalebridge
max_workers: 24
idle_timeout_minutes: 5

provider:
  type: aws
  region: eu-central-1
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    # No cores for solves: the driver runs here.
    resources: {CPU: 0}
    node_config:
      InstanceType: m7i.2xlarge
      ImageId: YOUR_IMAGE
      IamInstanceProfile: {Name: YOUR_PROFILE}
  cpu:
    min_workers: 0
    max_workers: 20
    resources: {CPU: 32}
    node_config:
      InstanceType: c7a.8xlarge
      ImageId: YOUR_IMAGE
      IamInstanceProfile: {Name: YOUR_PROFILE}
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 8, GPU: 1}
    node_config:
      InstanceType: g5.2xlarge
      ImageId: YOUR_IMAGE
      IamInstanceProfile: {Name: YOUR_PROFILE}

file_mounts:
  ~/.scalebridge/source: .
rsync_exclude: ["**/.git"]
rsync_filter: [".gitignore"]

setup_commands:
  - bash ~/.scalebridge/source/cluster/templates/install-node.sh cluster,cloud,torch s3://YOUR_BUCKET/runs
  - echo 'export AWS_REGION=eu-central-1' >> ~/.scalebridge/activate
head_setup_commands:
  - pip install --quiet boto3
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml
    --dashboard-host=127.0.0.1 --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
