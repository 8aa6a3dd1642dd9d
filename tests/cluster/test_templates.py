"""What can be checked of the launch templates without a cloud or a container engine."""

import re
import shlex
import subprocess

import kubernetes_validate
import pytest
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config
from support import ROOT, require_program

from scalebridge.pipelines.kinds import load_study

TEMPLATES = ROOT / "cluster/templates"


@pytest.mark.parametrize("path", [ROOT / "cluster.yaml", TEMPLATES / "aws.yaml"], ids=["ssh", "aws"])
def test_ray_accepts_the_cluster_files_and_they_install_the_checkout(path):
    config = prepare_config(yaml.safe_load(path.read_text()))
    validate_config(config)
    commands = " ".join(config["head_setup_commands"] + config["worker_setup_commands"])
    assert "install-node.sh" in commands
    assert not re.search(r"pip install[^&]*(scalebridge|ray)\b", commands.replace(".scalebridge", ""))
    start = config["head_start_ray_commands"][-1]
    assert "--dashboard-host=127.0.0.1" in start
    assert "--disable-usage-stats" in start


def test_the_kubernetes_objects_and_pods_match_the_api_schema():
    volume, job, policy = yaml.safe_load_all((TEMPLATES / "rayjob.yaml").read_text())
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
