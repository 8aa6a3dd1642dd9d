"""Reaching S3 as AWS's own tools would, and waiting while it is busy."""

import logging
import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import Any

import boto3
import botocore.session
import tenacity
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from obstore.auth.boto3 import Boto3CredentialProvider
from obstore.exceptions import BaseError, GenericError, PermissionDeniedError
from obstore.store import S3Store

from scalebridge.ensemble.errors import RefusedError, RunError

logger = logging.getLogger(__name__)

PATIENCE_SECONDS = 900.0
_NOTICE_SECONDS = 60.0
# obstore tells these apart only in its messages.
_BUSY = re.compile(r"status code: (408|429|50[0234])|RequestTimeout|SlowDown|InternalError")
_NO_ANSWER = re.compile(r"HTTP error")
_WRONG_REGION = re.compile(r"redirect|AuthorizationHeaderMalformed|IllegalLocationConstraint")

_last_notice = -_NOTICE_SECONDS
# A boto3 session is not safe in threads.
_one_thread = threading.Lock()


@cache
def connect(url: str, seconds: float = 30.0) -> S3Store:
    """Each call on the result gives up after a few tries, or about `seconds`."""
    # What follows # or ? would be dropped, and two runs would share a folder.
    if not (address := re.fullmatch(r"s3://([\w.-]+)(/[^#?]*)?", url)):
        raise RefusedError(f"{url} is neither a folder nor an address of the form s3://BUCKET/NAME, without # or ?")
    return _store(url, _region(address[1]), seconds)


def patience(url: str) -> dict[str, Any]:
    """Arguments for tenacity. It waits in Python, since Ctrl-C cannot interrupt obstore's own retries."""

    def notice(state: tenacity.RetryCallState) -> None:
        global _last_notice
        if time.monotonic() - _last_notice > _NOTICE_SECONDS:
            _last_notice = time.monotonic()
            logger.warning("%s is busy or out of reach: trying for up to %.0f minutes", url, PATIENCE_SECONDS / 60)

    return {
        "retry": tenacity.retry_if_exception(_is_passing),
        "wait": tenacity.wait_random_exponential(multiplier=0.2, max=15),
        "stop": tenacity.stop_after_delay(PATIENCE_SECONDS),
        "before_sleep": notice,
        "reraise": True,
    }


@contextmanager
def explained(url: str) -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        if _is_passing(error):
            raise RunError(f"{url} stayed busy or out of reach ({_cause(error)})") from error
        raise RefusedError(
            f"cannot use {url} ({_cause(error)}): check the bucket's name, and what these AWS credentials may do there"
        ) from error


def _cause(error: BaseException) -> str:
    message = str(error).partition("\n\nDebug source")[0]
    code = re.search(r"<Code>(\w+)</Code>", message)
    return code[1] if code else message.partition("\n")[0]


def _is_passing(error: BaseException) -> bool:
    return isinstance(error, GenericError) and bool(_BUSY.search(str(error)) or _NO_ANSWER.search(str(error)))


@cache
def _session() -> boto3.Session:
    session = botocore.session.get_session()
    # All of a node's workers ask for its role at once, and the service drops what is too much.
    attempts = "metadata_service_num_attempts"
    session.set_config_variable(attempts, max(session.get_config_variable(attempts), 3))
    return boto3.Session(botocore_session=session, region_name=os.environ.get("AWS_REGION") or None)


@cache
def _provider() -> Boto3CredentialProvider:
    if _session().get_credentials() is None:
        raise RefusedError(
            "found no AWS credentials: set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
            "or run `aws configure`, or give this machine a role"
        )
    # boto3 renews temporary credentials in their last 15 minutes, so obstore must ask more often than that.
    return Boto3CredentialProvider(_session(), ttl=timedelta(minutes=10))


def _credentials() -> Any:
    """Pickled by name, so a store that is sent to another process takes no secret along."""
    try:
        with _one_thread:
            return _provider()()
    except (BotoCoreError, ClientError) as error:
        raise RefusedError(f"cannot get AWS credentials ({error}): check AWS_PROFILE, or log in again") from error


@cache
def _endpoint() -> str | None:
    """The server, if it is not AWS's own."""
    try:
        with _one_thread:
            configured = _session().client("s3").meta.endpoint_url
            usual = _session().client("s3", config=Config(ignore_configured_endpoint_urls=True)).meta.endpoint_url
    except (BotoCoreError, ValueError) as error:
        raise RefusedError(f"{error}: check AWS_REGION, and that AWS_ENDPOINT_URL reads https://HOST") from error
    return os.environ.get("AWS_ENDPOINT") if configured == usual else configured


def _store(url: str, region: str, seconds: float) -> S3Store:
    endpoint, limit = _endpoint(), timedelta(seconds=seconds)
    config: Any = {"region": region} | ({"endpoint": endpoint} if endpoint else {})
    return S3Store.from_url(
        url,
        config=config,
        credential_provider=_credentials,
        client_options={"allow_http": (endpoint or "").startswith("http://"), "timeout": limit},
        retry_config={"max_retries": 3, "retry_timeout": limit},
    )


@cache
def _region(bucket: str) -> str:
    """The first contact. Nothing waits for a server that has never answered: it is more likely mistyped than busy."""
    _credentials()
    region = _session().region_name or "us-east-1"
    try:
        _store(f"s3://{bucket}", region, 10).get("scalebridge")
    except (FileNotFoundError, PermissionDeniedError) as error:
        if _cause(error) == "NoSuchBucket":
            raise RefusedError(f"there is no bucket {bucket}: create it, or check its name") from error
    except GenericError as error:
        if _WRONG_REGION.search(str(error)):
            return _stated_region(bucket, region)
        if _NO_ANSWER.search(str(error)):
            raise RefusedError(
                f"no answer from {_endpoint() or 'AWS'} ({_cause(error)}): check the network and AWS_ENDPOINT_URL"
            ) from error
        raise
    return region


def _stated_region(bucket: str, tried: str) -> str:
    try:
        answer = _session().client("s3", tried, endpoint_url=_endpoint()).head_bucket(Bucket=bucket)
    except (BotoCoreError, ClientError) as error:
        # A refusal names the region too.
        answer = getattr(error, "response", None) or {}
    if region := answer.get("ResponseMetadata", {}).get("HTTPHeaders", {}).get("x-amz-bucket-region"):
        return region
    raise RefusedError(f"the bucket {bucket} is not in {tried}: set AWS_REGION to its region")
