"""A run's folder on an S3 server, behind a proxy that injects faults."""

import itertools
import json
import os
import pickle
import secrets
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
from buckets import Answer, Proxy, error
from hosts import listening
from support import require_isolation, require_module, require_program, run, wait_for
from toys import Toy, expected, fill, solved

import scalebridge
from scalebridge.ensemble import lease
from scalebridge.ensemble.errors import RefusedError, RunError
from scalebridge.ensemble.folder import DRIVER_FILE
from scalebridge.ensemble.locations import open_folder
from scalebridge.ensemble.store import EnsembleStore

TERM = 2.0
KEYS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "secret"}
SLOW_DOWN = error(503, "SlowDown")


@pytest.fixture(scope="module", params=["moto", pytest.param("seaweedfs", marks=pytest.mark.slow)])
def server(request, tmp_path_factory):
    """The port of an S3 server with the bucket `runs`."""
    for module in ("obstore", "boto3", "moto"):
        require_module(module)
    import boto3
    from moto.server import ThreadedMotoServer

    with ExitStack() as stack:
        if request.param == "moto":
            moto = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
            moto.start()
            stack.callback(moto.stop)
            port = moto.get_host_and_port()[1]
        else:
            require_isolation()
            folder, port = tmp_path_factory.mktemp("weed"), 8333
            options = f"server -s3 -ip=127.0.0.1 -dir={folder} -master.volumeSizeLimitMB=64 -volume.max=50".split()
            weed = subprocess.Popen(
                [require_program("weed"), *options], stderr=subprocess.DEVNULL, cwd=folder, env=os.environ | KEYS
            )
            stack.enter_context(weed)
            stack.callback(weed.kill)
            wait_for(lambda: listening(port), "the S3 server")
        client = boto3.Session(*KEYS.values()).client("s3", endpoint_url=f"http://127.0.0.1:{port}")
        client.create_bucket(Bucket="runs")
        client.put_object(Bucket="runs", Key="ready", Body=b"1")
        yield port


def forget_connections():
    from scalebridge.ensemble import s3

    for function in vars(s3).values():
        getattr(function, "cache_clear", lambda: None)()


@pytest.fixture
def proxy(server, monkeypatch):
    with Proxy(server) as proxy:
        for name, value in (KEYS | {"AWS_ENDPOINT_URL": proxy.url}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(lease, "TERM_SECONDS", TERM)
        forget_connections()
        yield proxy


@pytest.fixture
def url():
    return f"s3://runs/{secrets.token_hex(4)}"


def rival(url):
    """The same folder, as another process would have it: its writes are not held to this one's lease."""
    return open_folder(url).__class__(f"{url}/")


def require_refusal(url):
    """Watching ends at the first heartbeat, so a long term costs nothing and allows for a late one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lease, "TERM_SECONDS", 10 * TERM)
        with pytest.raises(RefusedError, match="another driver"), rival(url).claim():
            pass


def throttled_for(proxy, seconds, which=lambda request: True):
    end = []

    def fault(request):
        if which(request):
            end.append(time.monotonic() + seconds)
            if time.monotonic() < end[0]:
                return SLOW_DOWN
        return proxy.forward(request)

    return fault


@pytest.mark.parametrize("mishap", ["error", "hang-up", "stall"])
def test_a_lease_outlasts_writes_that_are_applied_and_not_confirmed(proxy, url, mishap):
    """The claim itself and the first renewal both meet the mishap."""
    spoilt, over = [], threading.Event()

    def fault(request):
        answer = proxy.forward(request)
        if not (request.writes(".lease") and answer.status == 200) or len(spoilt) == 2:
            return answer
        spoilt.append(request)
        if mishap == "stall" and len(spoilt) == 2:
            over.wait()
        return error(500, "InternalError") if mishap == "error" else None

    proxy.fault = fault
    folder = open_folder(url)
    with folder.claim() as name:
        try:
            wait_for(lambda: len(spoilt) == 2, "a renewal")
            require_refusal(url)
            folder.write("summary.json", b"mine")
            assert folder.read(DRIVER_FILE) == name.encode()
        finally:
            over.set()
    assert not folder.is_claimed()


def test_a_driver_that_has_lost_its_lease_changes_nothing_more(proxy, url):
    folder, first = open_folder(url), ExitStack()
    name = first.enter_context(folder.claim())
    proxy.fault = lambda request: SLOW_DOWN if name.encode() in request.body else proxy.forward(request)
    with rival(url).claim() as successor:
        proxy.fault = proxy.forward
        for change in (lambda: folder.write("summary.json", b"stale"), lambda: folder.remove(DRIVER_FILE)):
            with pytest.raises(RunError, match="taken it over"):
                change()
        first.close()
        assert (folder.read("summary.json"), folder.read(DRIVER_FILE)) == (None, successor.encode())
        require_refusal(url)


def test_a_chunk_that_waited_is_not_written_into_a_successors_run(proxy, url):
    def fault(request):
        if not request.writes("/value/c/"):
            return proxy.forward(request)
        rival(url).write(DRIVER_FILE, b"a successor")
        return SLOW_DOWN

    proxy.fault = fault
    with pytest.raises(RunError, match="another driver has taken"):
        fill(url, 4)


def test_a_lapsed_lease_that_nobody_took_is_kept(proxy, url):
    folder = open_folder(url)
    with folder.claim():
        proxy.fault = throttled_for(proxy, 1.2 * TERM)
        folder.write("summary.json", b"mine")
        require_refusal(url)
    assert folder.read("summary.json") == b"mine"


def test_a_release_that_is_sent_twice_spares_the_next_driver(proxy, url, monkeypatch):
    folder = open_folder(url)
    with folder.claim():
        proxy.seen.clear()
    release = [request for request in proxy.seen if request.method != "GET" and b".lease" in repr(request).encode()]
    assert release
    # A released lease is free at once.
    monkeypatch.setattr(lease, "TERM_SECONDS", 3600)
    with folder.claim():
        held = folder.read(".lease")
        for request in release:
            proxy.forward(request)
        assert folder.read(".lease") == held


@pytest.mark.parametrize("left", [None, b"process 1 on a dead node #0 1.5"])
def test_of_drivers_that_start_together_one_gets_in(proxy, url, left, monkeypatch):
    monkeypatch.setattr(lease, "TERM_SECONDS", 6 * TERM)
    if left:
        open_folder(url).write(".lease", left)
    with ExitStack() as claims, ThreadPoolExecutor(4) as threads:
        attempts = [threads.submit(claims.enter_context, open_folder(url).claim()) for _ in range(4)]
        refused = [attempt.exception() for attempt in attempts if attempt.exception()]
    assert ["another driver" in str(each) for each in refused] == [True] * 3


def test_a_throttled_run_waits_and_solves_nothing_twice(proxy, url, tmp_path):
    counts, burst = {}, throttled_for(proxy, 3, lambda request: request.writes("/value/c/"))
    kinds = itertools.cycle([SLOW_DOWN, error(429, "TooManyRequests"), None, error(500, "InternalError")])

    def fault(request):
        # The first requests of each sort fail more often than obstore repeats them.
        sort = request.method, "list-type" in request.path, "ensemble.zarr" in request.path
        counts[sort] = counts.get(sort, 0) + 1
        if counts[sort] <= 5:
            return next(kinds) if len(proxy.seen) > 5 else SLOW_DOWN
        return burst(request)

    proxy.fault = fault
    fill(url, 8, Toy(scratch=str(tmp_path)))
    assert len(solved(tmp_path)) == 16
    assert np.array_equal(scalebridge.open_ensemble(url).value, expected(8))


def test_an_outage_is_not_taken_for_damage_and_the_run_resumes(proxy, url, monkeypatch):
    fill(url, 4)
    monkeypatch.setattr("scalebridge.ensemble.s3.PATIENCE_SECONDS", 0)
    proxy.fault = lambda request: SLOW_DOWN if "/value/c/" in request.path else proxy.forward(request)
    with pytest.raises(OSError, match=r"stayed busy.*SlowDown"):
        EnsembleStore(open_folder(url)).gather(0, 4, ["value"])
    proxy.fault = proxy.forward
    assert fill(url, 8).solved == 8


def test_a_server_that_ignores_conditions_is_refused(proxy, url):
    def fault(request):
        request.headers.pop("if-none-match", None)
        request.headers.pop("if-match", None)
        return Answer(200, headers={"etag": '"1"'}) if request.writes(".lease") else proxy.forward(request)

    proxy.fault = fault
    with pytest.raises(RefusedError, match="ignores conditional writes"):
        fill(url, 4)


def test_a_server_that_refuses_every_condition_is_named_as_the_cause(proxy, url):
    fill(url, 4)
    proxy.fault = lambda each: error(412, "PreconditionFailed") if "if-match" in each.headers else proxy.forward(each)
    with pytest.raises(RunError, match="must support conditional writes"):
        fill(url, 8)


@pytest.fixture
def no_variables(proxy, monkeypatch):
    for name in (*KEYS, "AWS_ENDPOINT_URL"):
        monkeypatch.delenv(name)
    require_isolation()


@pytest.mark.usefixtures("no_variables")
def test_a_profile_gives_the_keys_the_region_and_the_server(proxy, url, tmp_path, monkeypatch):
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/config").write_text(f"[profile lab]\nregion = eu-north-1\nendpoint_url = {proxy.url}\n")
    (tmp_path / ".aws/credentials").write_text("[lab]\naws_access_key_id = test\naws_secret_access_key = secret\n")
    monkeypatch.delenv("AWS_CONFIG_FILE")
    monkeypatch.delenv("AWS_SHARED_CREDENTIALS_FILE")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AWS_PROFILE", "lab")
    fill(url, 4)
    assert {tuple(request.headers["authorization"].split("/")[0:3:2]) for request in proxy.seen} == {
        ("AWS4-HMAC-SHA256 Credential=test", "eu-north-1")
    }
    # Dask sends this to its workers.
    sent = pickle.dumps(scalebridge.open_ensemble(url))
    assert b"secret" not in sent
    assert np.array_equal(pickle.loads(sent).value, expected(4))


@pytest.mark.usefixtures("no_variables")
def test_a_containers_role_is_used(proxy, url, monkeypatch):
    role = {"AccessKeyId": "test", "SecretAccessKey": "secret", "Token": "", "Expiration": "2999-01-01T00:00:00Z"}
    proxy.fault = lambda each: Answer(200, json.dumps(role).encode()) if each.path == "/role" else proxy.forward(each)
    monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"{proxy.url}/role")
    monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
    open_folder(url).write("note", b"kept")
    assert open_folder(url).read("note") == b"kept"


def test_a_bucket_in_another_region_is_found(proxy, url):
    moved = error(301, "PermanentRedirect", **{"x-amz-bucket-region": "ap-south-1"})
    there = Answer(200, headers=moved.headers)

    def fault(request):
        if "/ap-south-1/" not in request.headers["authorization"]:
            return moved
        return there if request.path == "/runs" else proxy.forward(request)

    proxy.fault = fault
    open_folder(url).write("note", b"kept")
    assert open_folder(url).read("note") == b"kept"


def test_what_waiting_cannot_mend_is_refused_with_its_cause(proxy, url, monkeypatch):
    def refused(message, location=url, **variables):
        with monkeypatch.context() as changed:
            for name, value in variables.items():
                changed.setenv(name, value)
            forget_connections()
            with pytest.raises(RefusedError, match=message):
                fill(location, 4)

    refused("no bucket rnus", "s3://rnus/x")
    refused("neither a folder nor", "gs://runs/x")
    refused("neither a folder nor", "s3:///runs/x")
    refused("without #", "s3://runs/trial#2")
    refused("Invalid endpoint.*https://HOST", AWS_ENDPOINT_URL="127.0.0.1:9000")
    refused(r"profile \(lba\) could not be found", AWS_PROFILE="lba")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        refused("no answer from http://127.0.0.1", AWS_ENDPOINT_URL=f"http://127.0.0.1:{closed.getsockname()[1]}")
    for status, code in ((403, "AccessDenied"), (400, "ExpiredToken")):
        proxy.fault = lambda request, answer=error(status, code): answer  # noqa: B008
        refused(code)


def test_a_run_without_credentials_says_where_to_put_them(proxy, url):
    result = run("status", url, env={name: value for name, value in os.environ.items() if name not in KEYS})
    assert (result.returncode, proxy.seen) == (2, [])
    assert "found no AWS credentials: set AWS_PROFILE" in result.stderr


@pytest.mark.slow
def test_workers_on_ray_and_a_training_ride_out_throttling(proxy, url, monkeypatch):
    require_isolation()
    monkeypatch.setattr(lease, "TERM_SECONDS", 12)
    proxy.fault = throttled_for(proxy, 10, lambda request: request.writes("/k/c/"))
    scalebridge.generate("porous", f"{url}/cells", {"realisations": 20, "size": 16, "workers": 2, "chunk": 5})
    assert np.isfinite(scalebridge.open_ensemble(f"{url}/cells").k).all()
    proxy.fault = throttled_for(proxy, 10, lambda request: request.writes("checkpoint"))
    trained = scalebridge.train(f"{url}/cells", f"{url}/model", {"epochs": 2, "workers": 2})
    assert len(trained.description.history) == 2
