"""The paper's Fourier network, with the complex transform or the cosine transform."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from scalebridge.surrogates.networks.base import FluxNetwork, pixel_last


def _mixed(spectrum: Tensor, weights: Tensor) -> Tensor:
    """Each mode's channels (n, c, u, v) times its own matrix (u, v, c, c)."""
    return (spectrum.permute(2, 3, 0, 1) @ weights).permute(2, 3, 0, 1)


def _inverse_real(spectrum: Tensor, length: int) -> Tensor:
    """Frequencies 0 and length/2 of a real signal are real. A CPU ignores their imaginary parts; cuFFT need not."""
    frequency = torch.arange(spectrum.shape[-1], device=spectrum.device)
    imaginary = spectrum.imag.masked_fill(2 * frequency % length == 0, 0)
    return torch.fft.irfft(torch.complex(spectrum.real, imaginary), length, norm="ortho")


class FourierFilter(nn.Module):
    """Keeps the lowest `modes` frequencies along each axis, with both signs along the first."""

    def __init__(self, width: int, modes: int) -> None:
        super().__init__()
        # Real pairs: a cast to another precision would drop a complex parameter's imaginary part.
        self.weights = nn.Parameter(torch.randn(2 * modes - 1, modes, width, width, 2) / (2 * width))

    def forward(self, features: Tensor) -> Tensor:
        height, width = features.shape[-2:]
        modes = self.weights.shape[1]
        highest, columns = min(modes - 1, (height - 1) // 2), min(modes, width // 2 + 1)
        rows = torch.arange(-highest, highest + 1, device=features.device)
        weights = torch.view_as_complex(self.weights[modes - 1 - highest : modes + highest, :columns])
        low = torch.fft.fft(torch.fft.rfft(features, norm="ortho")[..., :columns], dim=-2, norm="ortho")
        spectrum = torch.zeros_like(low)
        spectrum[:, :, rows] = _mixed(low[:, :, rows], weights)
        return _inverse_real(torch.fft.ifft(spectrum, dim=-2, norm="ortho"), width)


def cosine_basis(length: int, modes: int) -> Tensor:
    """The first rows of the orthonormal DCT-II matrix."""
    frequency = torch.arange(min(modes, length))[:, None]
    basis = torch.cos(torch.pi * frequency * (2 * torch.arange(length) + 1) / (2 * length))
    return basis / basis.norm(dim=1, keepdim=True)


class CosineFilter(nn.Module):
    def __init__(self, width: int, modes: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.randn(modes, modes, width, width) / (2 * width))

    def forward(self, features: Tensor) -> Tensor:
        rows, columns = (cosine_basis(length, len(self.weights)).to(features) for length in features.shape[-2:])
        spectrum = rows @ (features @ columns.T)
        return rows.T @ _mixed(spectrum, self.weights[: len(rows), : len(columns)]) @ columns


class FourierNetwork(FluxNetwork):
    def __init__(self, transform: str, direction: int = 1, width: int = 32, modes: int = 14, layers: int = 4) -> None:
        super().__init__(direction)
        spectral = {"dft": FourierFilter, "dct": CosineFilter}[transform]
        # Every cosine filter is mirror-symmetric, and the flux across the flow is not. Only a lift that sees a pixel's
        # surroundings lets that network tell up from down.
        self.lift = nn.Conv2d(3, width, 1 if transform == "dft" else 9, padding="same")
        self.spectral = nn.ModuleList(spectral(width, modes) for _ in range(layers))
        self.local = nn.ModuleList(nn.Conv2d(width, width, 1) for _ in range(layers))
        self.head = nn.Sequential(nn.Conv2d(width, 2 * width, 1), nn.ReLU(), nn.Conv2d(2 * width, 2, 1))

    def forward(self, image: Tensor) -> Tensor:
        # Without positions a periodic transform cannot see the inlet and the outlet.
        down, right = (torch.linspace(-1, 1, length, device=image.device) for length in image.shape[-2:])
        position = [down[:, None].expand_as(image), right.expand_as(image)]
        features = self.lift(torch.cat([4 * (1 - image), *position], dim=1)).contiguous()
        for spectral, local in zip(self.spectral, self.local, strict=True):
            with torch.autocast(image.device.type, enabled=False):
                filtered = spectral(features.float())
            features = functional.relu(filtered + local(features))
        return self.head(pixel_last(features))
