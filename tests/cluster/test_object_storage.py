import os
import subprocess

import numpy as np
import pytest
from hosts import listening, shell
from support import PROGRAM, SMALL, require_program, run, run_json, sets, stored, wait_for

import scalebridge


@pytest.mark.hosts
@pytest.mark.slow
def test_a_run_in_a_bucket_is_guarded_and_resumes(tmp_path):
    os.environ.update(
        AWS_ACCESS_KEY_ID="test", AWS_SECRET_ACCESS_KEY="secret", AWS_ENDPOINT_URL="http://127.0.0.1:8333"
    )
    server = [
        require_program("weed"),
        "server",
        "-s3",
        "-ip=127.0.0.1",
        f"-dir={tmp_path}",
        "-master.volumeSizeLimitMB=64",
    ]
    subprocess.Popen([*server, "-volume.max=50"], stderr=subprocess.DEVNULL, cwd=tmp_path)
    wait_for(lambda: listening(8333), "the S3 server")
    shell("echo 's3.bucket.create -name runs' | weed shell -master=127.0.0.1:9333")

    study, out = SMALL | {"realisations": 3000, "chunk": 20, "workers": 2}, "s3://runs/concrete"
    arguments = ["upscale", "concrete", "--out", out, *sets(study)]
    first = subprocess.Popen(PROGRAM + arguments, stderr=subprocess.PIPE, text=True)
    assert first.stderr.readline().startswith("Solving: 0/")
    second = run(*arguments)
    assert (second.returncode, "another driver" in second.stderr) == (2, True)
    assert first.stderr.readline().startswith("Solving: ")
    first.kill()
    assert scalebridge.status(out).state == "interrupted"

    record = run_json(*arguments)["run"]
    assert record["solved"] > 0
    assert record["reused"] >= 600
    scalebridge.generate("concrete", tmp_path / "calm", study | {"workers": 0, "chunk": 1000})
    assert np.array_equal(scalebridge.open_ensemble(out).energy, stored(tmp_path / "calm"))
    assert scalebridge.load(out).cases[0].check.passed
    assert "different study" in run(*arguments, "--set", "seed=1").stderr
    assert (
        run("generate", "porous", "--out", "s3://runs/x", env=os.environ | {"AWS_SECRET_ACCESS_KEY": "no"}).returncode
        == 2
    )

    scalebridge.generate("porous", "s3://runs/cells", {"realisations": 20, "size": 16, "workers": 0})
    scalebridge.train("s3://runs/cells", "s3://runs/model", {"epochs": 1})
    assert scalebridge.predict(np.ones((4, 4)), model="s3://runs/model").k == pytest.approx(np.eye(2), abs=0.01)
