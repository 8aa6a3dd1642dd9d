"""The memory that a flow asks for, against the peaks that it really reaches."""

import tracemalloc

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import scalebridge
from scalebridge.ensemble import resources
from scalebridge.ensemble.errors import RefusedError
from scalebridge.geometry.image import VoxelImage
from scalebridge.solvers.linear.choice import SolverChoice
from scalebridge.solvers.voxel.diffusion.flow import Darcy
from scalebridge.solvers.voxel.stokes.flow import Stokes

SIX = tuple(5.0 ** np.arange(6))
PHASES = dict(enumerate(SIX))


def noise(shape, phases):
    return np.random.default_rng(0).integers(phases, size=shape, dtype=np.uint8)


def smooth(shape, phases):
    field = gaussian_filter(np.random.default_rng(0).standard_normal(shape), 5)
    return np.digitize(field, np.quantile(field, np.arange(1, phases) / phases)).astype(np.uint8)


def checkerboard(shape, phases):
    return (np.indices(shape).sum(axis=0) % phases).astype(np.uint8)


@pytest.fixture
def peak():
    """Of the memory taken since the last call."""

    def taken():
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.clear_traces()
        return most

    tracemalloc.start()
    yield taken
    tracemalloc.stop()


@pytest.mark.parametrize(
    ("make", "shape", "values", "spacing"),
    [
        (smooth, (40, 40, 40), (0, 1), None),
        (smooth, (40, 40, 40), (0, 1), (1, 100, 100)),
        (smooth, (40, 40, 40), (1e-9, 1e-4, 1), None),
        (noise, (40, 40, 40), (0, 1), None),
        (noise, (32, 32, 32), SIX, None),
        (noise, (32, 32, 32), SIX, (1, 10, 100)),
        (noise, (1, 150, 150), SIX, None),
        (noise, (200, 200), SIX, None),
        (checkerboard, (32, 32, 32), (1e-4, 1), None),
    ],
)
@pytest.mark.parametrize(("boundary", "fields"), [("sealed", False), ("periodic", False), ("periodic", True)])
def test_the_estimate_lies_a_little_above_the_peak(request, make, shape, values, spacing, boundary, fields):
    darcy, image = Darcy(boundary, SolverChoice(tolerance=0.1), values), VoxelImage(make(shape, len(values)), spacing)
    # Loading the kernels is not part of it.
    darcy.solve(image, fields=fields)
    footprint, peak = darcy.footprint(shape, spacing, fields * len(shape)), request.getfixturevalue("peak")
    darcy.solve(image, fields=fields)
    taken = peak()
    assert taken <= footprint.of(image) <= min(1.6 * taken, footprint.most)


@pytest.mark.parametrize(
    ("make", "values", "spacing", "most"),
    [
        (smooth, (0, 1), None, 23),
        (smooth, (0, 1), (1, 2, 3), 35),
        (smooth, (0, 1, 5), None, 38),
        (noise, (0, 1), None, 35),
    ],
)
def test_a_large_flow_takes_few_bytes_a_voxel_and_the_estimate_knows_it(request, make, values, spacing, most):
    darcy, image = (
        Darcy("sealed", SolverChoice(tolerance=0.1), values),
        VoxelImage(make((100,) * 3, len(values)), spacing),
    )
    darcy.solve(image, [0])
    peak = request.getfixturevalue("peak")
    darcy.solve(image)
    taken = peak()
    assert taken <= most * 100**3
    assert taken <= darcy.footprint(image.shape, spacing).of(image) <= 1.4 * taken


def test_noise_is_refused_before_the_memory_is_taken_where_a_smooth_image_fits(monkeypatch, request):
    shape, free = (120, 120, 60), 150 * 10**6
    monkeypatch.setattr(resources, "_memory_left", lambda processes: [(free, "")])
    assert scalebridge.permeability(smooth(shape, 6), phases=PHASES, axes=[0], tolerance=0.1).k[0, 0] > 1
    noisy, peak = noise(shape, 6), request.getfixturevalue("peak")
    with pytest.raises(RefusedError, match=r"120 × 120 × 60 needs about 0\.3 GB.*noise"):
        scalebridge.permeability(noisy, phases=PHASES, axes=[0])
    assert peak() < free / 4


def test_workers_are_budgeted_for_the_noisiest_window_of_a_scan(monkeypatch, tmp_path):
    def study(scan, name):
        np.save(tmp_path / f"{name}.npy", scan)
        image = {"path": str(tmp_path / f"{name}.npy"), "phases": PHASES}
        settings = {"image": image, "windows": [64], "realisations": 1, "workers": 0, "tolerance": 0.01}
        scalebridge.generate("porous", tmp_path / name, settings, progress=False)

    monkeypatch.setattr(resources, "_memory_left", lambda processes: [(resources.INTERPRETER_BYTES + 60 * 10**6, "")])
    scan = smooth((250, 64, 64), 6)
    study(scan, "smooth")
    scan[120:185] = noise((65, 64, 64), 6)
    with pytest.raises(RefusedError, match="this study with 1 worker"):
        study(scan, "noisy")
    assert not list((tmp_path / "noisy").rglob("*"))


@pytest.mark.parametrize("boundary", ["sealed", "periodic"])
@pytest.mark.parametrize(
    ("make", "shape", "spacing"),
    [
        (smooth, (48, 48, 48), None),
        (smooth, (40, 40, 40), (1, 3, 100)),
        (noise, (40, 40, 40), None),
        (noise, (2, 150, 150), None),
        (noise, (300, 300), None),
        (noise, (20_000, 5), None),
    ],
)
def test_the_estimate_covers_stokes_flow(make, shape, spacing, boundary, peak):
    image, law = VoxelImage(np.minimum(make(shape, 4), 1), spacing), Stokes(boundary, 0.1)
    law.solve(image.part((slice(20),) * len(shape)))
    estimate = law.footprint(shape, spacing).of(image)
    peak()
    law.solve(image)
    assert 1 <= estimate / peak() < (2.2 if min(shape) > 5 else 3.5)


def test_a_compact_solve_that_falls_short_is_refused_if_full_precision_would_not_fit(monkeypatch):
    pores = np.zeros((1301, 1301), bool)
    pores[1::2] = pores[::4, 0] = pores[2::4, -1] = True
    free = Darcy().footprint(pores.shape).of(VoxelImage.binary(pores)) + 10**6
    monkeypatch.setattr(resources, "_memory_left", lambda processes: [(free, "")])
    monkeypatch.setattr(resources, "NEVER_TOO_LARGE", 0)
    assert scalebridge.permeability(pores, axes=[1], resolution="off").k[1, 1] > 0.4
    with pytest.raises(RefusedError, match="1301 × 1301 needs about"):
        scalebridge.permeability(pores, axes=[0], resolution="off")
