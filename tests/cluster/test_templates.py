"""What can be checked of the launch templates without a cloud or a container engine."""

import os
import re
import resource
import shlex
import subprocess
import sys
import tomllib

import kubernetes_validate
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.version import Version
from ray.autoscaler._private.kuberay.autoscaling_config import _derive_autoscaling_config_from_ray_cr
from ray.autoscaler._private.util import prepare_config, validate_config
from ray.autoscaler.v2.instance_manager.config import AutoscalingConfig
from ray.autoscaler.v2.scheduler import ResourceDemandScheduler, SchedulingRequest
from ray.autoscaler.v2.utils import ResourceRequestUtil
from support import ROOT, require_program

from scalebridge.pipelines.kinds import load_study

TEMPLATES = ROOT / "cluster/templates"
each_cluster_file = pytest.mark.parametrize("path", [ROOT / "cluster.yaml", TEMPLATES / "aws.yaml"], ids=["ssh", "aws"])


def kubernetes_objects(name="rayjob.yaml"):
    return {each["kind"]: each for each in yaml.safe_load_all((TEMPLATES / name).read_text())}


def aws_cluster():
    return yaml.safe_load((TEMPLATES / "aws.yaml").read_text())


def kubernetes_cluster():
    spec = kubernetes_objects()["RayJob"]["spec"]["rayClusterSpec"]
    return _derive_autoscaling_config_from_ray_cr({"metadata": {"name": "job", "namespace": "default"}, "spec": spec})


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@each_cluster_file
def test_ray_accepts_the_cluster_files_and_they_install_the_checkout(path):
    config = prepare_config(yaml.safe_load(path.read_text()))
    validate_config(config)
    commands = " ".join(config["head_setup_commands"] + config["worker_setup_commands"])
    assert "install-node.sh" in commands
    assert not re.search(r"pip install[^&]*(scalebridge|ray)\b", commands.replace(".scalebridge", ""))
    start = config["head_start_ray_commands"][-1]
    assert "--dashboard-host=127.0.0.1" in start
    assert "--disable-usage-stats" in start


@each_cluster_file
@pytest.mark.parametrize("role", ["head", "worker"])
@pytest.mark.parametrize("hard", [4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1]], ids=["low", "usual"])
def test_ray_starts_with_as_many_open_files_as_the_host_allows(tmp_path, path, role, hard):
    script(tmp_path / "ray", "ulimit -Sn")
    start = yaml.safe_load(path.read_text())[f"{role}_start_ray_commands"][-1]
    command = f"PATH={tmp_path}; ulimit -Sn 1024; ulimit -Hn {hard}; {start}"
    assert int(subprocess.check_output(["bash", "-c", command])) == min(hard, 65536)


@pytest.mark.parametrize("cluster", [aws_cluster, kubernetes_cluster])
def test_rays_autoscaler_starts_gpu_nodes_for_training_and_none_for_a_study(cluster):
    from ray.train import ScalingConfig

    config = AutoscalingConfig(cluster(), skip_content_hash=True)

    def started(resources, count):
        request = SchedulingRequest(
            disable_launch_config_check=True,
            node_type_configs=config.get_node_type_configs(),
            max_num_nodes=config.get_max_num_nodes(),
            resource_requests=ResourceRequestUtil.group_by_count([ResourceRequestUtil.make(resources)] * count),
        )
        return {each.instance_type: each.count for each in ResourceDemandScheduler().schedule(request).to_launch}

    assert started({"CPU": 1}, 960) == {"cpu": 20}
    assert started(ScalingConfig(use_gpu=True)._resources_per_worker_not_none, 4)["gpu"] == 4


def test_every_aws_node_has_room_for_torch_and_only_the_head_may_start_instances():
    nodes = {name: each["node_config"] for name, each in aws_cluster()["available_node_types"].items()}
    assert all(node["BlockDeviceMappings"][0]["Ebs"]["VolumeSize"] >= 30 for node in nodes.values())
    assert nodes["head"]["IamInstanceProfile"] not in [nodes[name]["IamInstanceProfile"] for name in ("cpu", "gpu")]


def test_a_node_whose_venv_failed_is_installed_at_the_next_try(tmp_path):
    source = tmp_path / ".scalebridge/source"
    source.mkdir(parents=True)
    (source / "constraints.txt").touch()
    # Stands for Scalebridge: a project that installs with no index in reach.
    (source / "pyproject.toml").write_text('[build-system]\nrequires = []\nbuild-backend = "b"\nbackend-path = ["."]')
    (source / "b.py").write_text(
        "import zipfile\n"
        "def build_wheel(folder, config_settings=None, metadata_directory=None):\n"
        "    with zipfile.ZipFile(f'{folder}/toy-1-py3-none-any.whl', 'w') as wheel:\n"
        "        wheel.writestr('toy.py', '')\n"
        "        wheel.writestr('toy-1.dist-info/METADATA', 'Metadata-Version: 2.1\\nName: toy\\nVersion: 1')\n"
        "        wheel.writestr('toy-1.dist-info/WHEEL', 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true')\n"
        "        wheel.writestr('toy-1.dist-info/RECORD', '')\n"
        "    return 'toy-1-py3-none-any.whl'"
    )

    def install(python):
        environment = os.environ | {"HOME": str(tmp_path), "PYTHON": str(python), "PIP_NO_INDEX": "1"}
        return subprocess.run(["bash", TEMPLATES / "install-node.sh", "cluster"], env=environment).returncode

    # As Debian's Python does without python3-venv.
    failing = f'[ "$1" = -c ] && exit; {sys.executable} "$@" --without-pip; exit 1'
    assert install(script(tmp_path / "python", failing)) == 1
    assert (tmp_path / ".scalebridge/env/bin/python").exists()
    assert install(sys.executable) == 0
    assert list(tmp_path.glob(".scalebridge/env/lib/*/site-packages/toy.py"))


@pytest.mark.parametrize("name", ["ray", "numba"])
def test_libraries_whose_private_parts_we_use_are_held_to_the_tested_series(name):
    dependencies = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    allowed = next(each.specifier for each in dependencies if each.name == name)
    tested = Version(re.search(f"^{name}==(.*)", (ROOT / "constraints.txt").read_text(), re.MULTILINE)[1])
    assert [f"{tested.major}.{tested.minor + step}" in allowed for step in (-1, 0, 1)] == [False, True, False]


@pytest.mark.parametrize("name", ["kuberay-operator", "kuberay"], ids=["helm", "kustomize"])
def test_the_network_policy_lets_in_the_operator(name):
    labels = {"app.kubernetes.io/name": name, "app.kubernetes.io/component": "kuberay-operator"}
    _, from_outside = kubernetes_objects()["NetworkPolicy"]["spec"]["ingress"]
    assert from_outside["from"][0]["podSelector"]["matchLabels"].items() <= labels.items()


def test_deleting_the_job_by_its_file_deletes_no_volume():
    assert set(kubernetes_objects()) == {"RayJob", "NetworkPolicy"}


def test_the_kubernetes_objects_and_pods_match_the_api_schema():
    (job, policy), (volume,) = kubernetes_objects().values(), kubernetes_objects("volume.yaml").values()
    cluster = job["spec"]["rayClusterSpec"]
    templates = [group["template"] for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"])]
    for each in (volume, policy, *({"apiVersion": "v1", "kind": "Pod", **template} for template in templates)):
        kubernetes_validate.validate(each | {"metadata": each["metadata"] | {"name": "checked"}}, "1.32", strict=True)

    program, command, study, _, out = shlex.split(job["spec"]["entrypoint"])
    assert (program, command, load_study(study).kind) == ("scalebridge", "upscale", "concrete")
    for template in templates:
        assert template["metadata"]["labels"] == policy["spec"]["podSelector"]["matchLabels"]
        assert template["spec"]["volumes"][0]["persistentVolumeClaim"]["claimName"] == volume["metadata"]["name"]
        assert out.startswith(template["spec"]["containers"][0]["volumeMounts"][0]["mountPath"])
    assert cluster["authOptions"] == {"mode": "token"}
    assert f"ray=={cluster['rayVersion']}" in (ROOT / "constraints.txt").read_text()


@pytest.mark.slow
def test_the_shell_scripts_pass_shellcheck():
    scripts = [
        TEMPLATES / "study.sbatch",
        TEMPLATES / "install-node.sh",
        *(ROOT / ".ci").iterdir(),
        ROOT / "tests/installed",
    ]
    result = subprocess.run([require_program("shellcheck"), *scripts], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
