import json
import subprocess

import psutil
import pytest
from support import PROGRAM, wait_for

import scalebridge
from scalebridge.surrogates.networks.training import Outcome


def test_two_workers_stay_in_step_and_resume_after_one_is_killed(tmp_path):
    scalebridge.generate("porous", tmp_path / "data", {"realisations": 40, "size": 32, "workers": 0})
    model, checkpoint = tmp_path / "model", tmp_path / "model/checkpoint.safetensors"
    arguments = [
        "train",
        tmp_path / "data",
        "--out",
        model,
        "--model",
        "uresnet",
        "--workers",
        2,
        "--epochs",
        8,
        "--json",
    ]
    driver = psutil.Popen(PROGRAM + list(map(str, arguments)), stdout=subprocess.PIPE, text=True)
    wait_for(lambda: checkpoint.exists() or driver.poll() is not None, "a checkpoint", 300)
    before = Outcome.of(checkpoint.read_bytes()).history
    workers = [each for each in driver.children(recursive=True) if "RayTrainWorker" in " ".join(each.cmdline())]
    assert len(workers) == 2
    listeners = [link.laddr.ip for each in workers for link in each.net_connections() if link.status == "LISTEN"]
    assert {address.removeprefix("::ffff:") for address in listeners} == {"127.0.0.1"}
    workers[1].kill()

    seen = [len(before)]
    while driver.poll() is None:
        try:
            seen.append(Outcome.of(checkpoint.read_bytes()).epochs)
            driver.wait(1.5)
        except FileNotFoundError, psutil.TimeoutExpired:
            continue
    history = json.loads(driver.communicate()[0])["history"]
    assert seen[0] < 6
    assert seen == sorted(seen)
    assert history[: len(before)] == before
    assert [row["rank_drift"] for row in history] == [0] * 8
    assert history[-1]["training_loss"] < 0.7 * history[0]["training_loss"]
    with pytest.raises(scalebridge.InputError, match="epochs was 8"):
        scalebridge.train(tmp_path / "data", model, {"epochs": 2, "workers": 2}, model="uresnet")
