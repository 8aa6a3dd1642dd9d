# An autoscaling cluster on AWS with CPU and GPU workers. Fill in what is in capitals, then, from the checkout:
#
#   ray get-auth-token --generate
#   ray up cluster/templates/aws.yaml
#   ray submit cluster/templates/aws.yaml pipelines/upscale.py
#
# The image needs python3.14 with its venv module and, for the GPU workers, NVIDIA's driver.
#
# Permissions:
#   the workers' profile  s3:ListBucket on the bucket;
#                         s3:GetObject, s3:PutObject, s3:DeleteObject and s3:AbortMultipartUpload on its objects
#   the head's profile    the same; ec2:RunInstances, ec2:TerminateInstances, ec2:CreateTags, ec2:DescribeInstances,
#                         ec2:DescribeInstanceTypes; iam:PassRole on the workers' role
#   you, for `ray up`     the head's ec2 actions; ec2:DescribeSubnets, ec2:DescribeKeyPairs, ec2:CreateKeyPair,
#                         ec2:DescribeSecurityGroups, ec2:CreateSecurityGroup, ec2:AuthorizeSecurityGroupIngress;
#                         iam:PassRole on the head's role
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
      IamInstanceProfile: {Name: YOUR_HEAD_PROFILE}
      # A stock image's 8 GB do not hold torch with CUDA. The device is Ubuntu's root; Amazon Linux has /dev/xvda.
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 128, VolumeType: gp3, DeleteOnTermination: true}
  cpu:
    min_workers: 0
    max_workers: 20
    resources: {CPU: 32}
    node_config:
      InstanceType: c7a.8xlarge
      ImageId: YOUR_IMAGE
      IamInstanceProfile: {Name: YOUR_WORKER_PROFILE}
      BlockDeviceMappings: *disk
  gpu:
    min_workers: 0
    max_workers: 4
    # No cores for solves, or a study would rent these as soon as the others are full. Training asks for none.
    resources: {CPU: 0, GPU: 1}
    node_config:
      InstanceType: g5.2xlarge
      ImageId: YOUR_IMAGE
      IamInstanceProfile: {Name: YOUR_WORKER_PROFILE}
      BlockDeviceMappings: *disk

file_mounts:
  ~/.scalebridge/source: .
rsync_exclude: ["**/.git"]
rsync_filter: [".gitignore"]

setup_commands:
  - bash ~/.scalebridge/source/cluster/templates/install-node.sh cluster,cloud,torch s3://YOUR_BUCKET/runs
  - echo 'export AWS_REGION=eu-central-1' >> ~/.scalebridge/activate
head_setup_commands: []
worker_setup_commands: []

# The head keeps two files open for each worker, and `ray start` does not raise the usual limit of 1,024.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -Sn 65536 2>/dev/null || ulimit -Sn hard;
    ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml
    --dashboard-host=127.0.0.1 --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - >-
    ulimit -Sn 65536 2>/dev/null || ulimit -Sn hard;
    ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
