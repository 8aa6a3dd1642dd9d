"""Networks by name, and their files: safetensors weights beside a JSON description."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import safetensors.torch
import torch
from pydantic import BaseModel

from scalebridge.errors import InputError
from scalebridge.formats import VERSIONS, require_readable
from scalebridge.surrogates.errors import ModelError
from scalebridge.surrogates.networks.base import Network
from scalebridge.surrogates.networks.fourier import FourierNetwork
from scalebridge.surrogates.networks.potential import PotentialNetwork
from scalebridge.surrogates.networks.uresnet import DirectRegressor, UResNet

DESCRIPTION_FILE, WEIGHTS_FILE = "model.json", "model.safetensors"
ARCHITECTURES: dict[str, Callable[..., Network]] = {
    "potentials": PotentialNetwork,
    "uresnet": UResNet,
    "fno-dft": partial(FourierNetwork, "dft"),
    "fno-dct": partial(FourierNetwork, "dct"),
    "direct-k": DirectRegressor,
}
_LARGEST_OPTION = 1024


class Description(BaseModel, frozen=True):
    format_version: int = VERSIONS["model"]
    architecture: str
    options: dict[str, int | float]
    boundary: str
    geometry: dict[str, Any]
    """The study that generated the training set."""
    training: dict[str, Any]
    fingerprint: str
    history: list[dict[str, float]] = []
    metrics: dict[str, Any] = {}


def build_network(architecture: str, options: Mapping[str, Any]) -> Network:
    return ARCHITECTURES[architecture](**options)


def packed(tensors: Mapping[str, torch.Tensor]) -> bytes:
    return safetensors.torch.save({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()})


def read_description(content: bytes | None, origin: str) -> Description:
    if content is None:
        raise ModelError(f"{origin} holds no {DESCRIPTION_FILE}: give the folder that was the --out of `train`")
    try:
        record = json.loads(content)
        require_readable("model", record["format_version"], origin)
        return Description.model_validate(record)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise ModelError(f"{origin}/{DESCRIPTION_FILE} is damaged, or is not a Scalebridge model") from error


def load_network(read: Callable[[str], bytes | None], origin: str) -> tuple[Network, Description]:
    """`read` gives the content of a file in the model's folder. The network comes ready for prediction."""
    description = read_description(read(DESCRIPTION_FILE), origin)
    try:
        if max(description.options.values(), default=0) > _LARGEST_OPTION:
            raise ValueError("an option is out of range")
        # Built without storage, so that a description cannot ask for more memory than its weights take.
        with torch.device("meta"):
            network = build_network(description.architecture, description.options)
        network.load_state_dict(safetensors.torch.load(read(WEIGHTS_FILE) or b""), assign=True)
    except (safetensors.SafetensorError, RuntimeError, KeyError, TypeError, ValueError) as error:
        raise ModelError(
            f"{origin}/{WEIGHTS_FILE} is missing or damaged, or does not match {DESCRIPTION_FILE}"
        ) from error
    return network.eval().requires_grad_(False), description
