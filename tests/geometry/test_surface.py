"""Specific surface against closed forms."""

import numpy as np
import pytest

from scalebridge.geometry.image import VoxelImage
from scalebridge.geometry.surface import surfaces_of


@pytest.mark.parametrize("edges", [(1, 1), (2.5, 1), (1, 1, 1), (3, 1, 1)])
def test_a_disc_or_a_sphere(edges):
    shape, radius = [int(90 / edge) for edge in edges], 30.3
    distance = np.sqrt(sum((index * edge - 44.6) ** 2 for index, edge in zip(np.indices(shape), edges, strict=True)))
    found = surfaces_of(VoxelImage((distance < radius).view(np.uint8), edges))
    area = 2 * np.pi * radius if len(edges) == 2 else 4 * np.pi * radius**2
    assert found.specific == pytest.approx(area / 90 ** len(edges), rel=0.025 if len(set(edges)) == 1 else 0.04)
    assert found.fabric == pytest.approx(np.eye(len(edges)) / len(edges), abs=0.02)


@pytest.mark.parametrize("normal", [(1, 0, 0), (1, 1, 0), (1, 2, 3), (0.3, -1, 0.1)])
def test_layers_of_any_direction(normal):
    normal = np.divide(normal, np.linalg.norm(normal))
    found = surfaces_of(VoxelImage.binary((np.tensordot(normal, np.indices((81,) * 3), 1) + 0.3) % 16 < 7))
    assert found.specific == pytest.approx(2 / 16, rel=0.03)
    assert normal @ found.fabric @ normal > 0.9


def test_the_outline_of_a_mask_is_no_surface():
    inside = np.hypot(*(np.indices((41, 41)) - 20)) < 18
    assert surfaces_of(VoxelImage(inside.view(np.uint8), mask=inside)).specific == 0
