import numpy as np
import pytest
import torch
from darcy import reference_k
from scipy.fft import dct

from scalebridge.errors import InputError
from scalebridge.geometry.shapes import Obstacles
from scalebridge.surrogates.metrics import flux_errors
from scalebridge.surrogates.networks import catalogue
from scalebridge.surrogates.networks.bounds import PeriodicCells, Potentials, inflow
from scalebridge.surrogates.networks.catalogue import ARCHITECTURES, Description, build_network, load_network
from scalebridge.surrogates.networks.fourier import FourierFilter, cosine_basis
from scalebridge.surrogates.networks.guarantee import bounded
from scalebridge.surrogates.networks.potential import _Wrap


def odd_image(rng):
    shape = tuple(rng.integers(1, 26, 2))
    rows, columns = np.indices(shape)
    kinds = [
        rng.random(shape) < rng.uniform(0.4, 1),
        Obstacles.random(rng, 6, (0.05, 0.3), (1, shape[1] / shape[0])).pores(shape),
        (rows * rng.integers(-2, 3) / shape[0] + columns * rng.integers(3) / shape[1]) % 1 < 0.7,
        np.full(shape, rng.random() < 0.5),
    ]
    return kinds[rng.choice(4, p=[0.35, 0.3, 0.3, 0.05])]


def cells_of(pores):
    return PeriodicCells(torch.from_numpy(pores[None].astype(float)))


def batch(count=4, shape=(32, 32), offset=0.0):
    generator = torch.Generator().manual_seed(0)
    return {
        "geometry": (torch.rand(count, *shape, generator=generator) < 0.85).float(),
        "flux": offset + torch.randn(count, 2, 2, *shape, generator=generator),
        "k": offset + torch.rand(count, 2, generator=generator),
    }


def assert_bounds(result, pores):
    exact = np.diag(reference_k(pores, "periodic"))
    assert (result.lower[0] <= exact + 1e-12).all()
    assert (result.upper[0] >= exact - 1e-12).all()


def test_the_bounds_hold_for_any_potentials_on_any_image():
    for seed in range(400):
        rng = np.random.default_rng(seed)
        pores = odd_image(rng)
        fields = torch.from_numpy(rng.standard_normal((2, 1, 2, *pores.shape)) * 10.0 ** rng.integers(-3, 8))
        if seed % 20 == 0:
            fields[..., 0, 0] = [torch.nan, torch.inf][seed % 40 == 0]
        cells = cells_of(pores)
        assert_bounds(bounded(cells, Potentials(*fields)), pores)


def test_stream_functions_carry_no_flux_into_solid_and_lose_none():
    for seed in range(200):
        rng = np.random.default_rng(seed)
        cells = cells_of(pores := odd_image(rng))
        carried = cells.fluxes(Potentials(*torch.from_numpy(rng.standard_normal((2, 1, 2, *pores.shape)))))[1]
        allowed = cells.obstacles.admissible
        admissible = torch.einsum("nab,nbchw->nachw", allowed, carried)
        assert inflow(admissible).abs().max() < 1e-9
        assert admissible.mean(dim=(3, 4)).numpy() == pytest.approx(allowed.numpy(), abs=1e-9)
        assert round(float(allowed[0].trace())) == np.linalg.matrix_rank(reference_k(pores, "periodic"), 1e-9)


@pytest.mark.parametrize("name", ARCHITECTURES)
@torch.no_grad()
def test_the_bounds_hold_for_random_weights(name):
    for seed in range(12):
        torch.manual_seed(seed)
        network = build_network(name, {}).eval()
        for parameter in network.parameters():
            parameter.mul_([1, 3, 100][seed % 3])
        cells = cells_of(pores := odd_image(np.random.default_rng(seed)))
        assert_bounds(bounded(cells, network.potentials(cells)), pores)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_every_parameter_gets_a_gradient(name):
    torch.manual_seed(0)
    network = build_network(name, {})
    network.loss(batch()).backward()
    assert [key for key, parameter in network.named_parameters() if not parameter.grad.abs().sum() > 0] == []


@pytest.mark.parametrize("name", ["potentials", "uresnet", "fno-dft", "fno-dct"])
@pytest.mark.parametrize("shape", [(15, 15), (16, 17), (100, 37), (1, 9)])
@torch.no_grad()
def test_networks_keep_any_shape(name, shape):
    flux = build_network(name, {}).eval().estimate(batch(1, shape)["geometry"]).flux
    assert flux.shape[-3:] == (2, *shape)
    assert np.isfinite(flux).all()


def test_uresnet_has_the_papers_size():
    assert sum(each.numel() for each in build_network("uresnet", {}).parameters()) == pytest.approx(844_000, rel=0.01)


def test_the_transforms_are_the_textbook_ones():
    assert cosine_basis(9, 14).numpy() == pytest.approx(dct(np.eye(9), axis=0, norm="ortho"), abs=1e-6)
    layer = FourierFilter(1, 3).requires_grad_(False)
    layer.weights.copy_(torch.tensor([1.0, 0.0]))
    rows, columns = torch.meshgrid(*[torch.arange(16) * torch.pi / 8] * 2, indexing="ij")
    low, high = torch.cos(2 * rows - columns), torch.sin(3 * rows)
    assert layer((low + high)[None, None])[0, 0].numpy() == pytest.approx(low.numpy(), abs=1e-5)


@pytest.mark.parametrize("shape", [(16, 16), (6, 4), (5, 5), (3, 1)])
def test_the_fourier_filter_does_not_rely_on_imaginary_parts_being_ignored(shape, monkeypatch):
    torch.manual_seed(0)
    layer, features = FourierFilter(2, 3).requires_grad_(False), torch.randn(1, 2, *shape)
    on_a_cpu = layer(features)

    def heeding_them(half, length, norm):
        half = torch.nn.functional.pad(half, (0, length // 2 + 1 - half.shape[-1]))
        signal = torch.fft.ifft(torch.cat([half, half[..., 1 : (length + 1) // 2].flip(-1).conj()], -1), norm=norm)
        return signal.real + signal.imag

    monkeypatch.setattr(torch.fft, "irfft", heeding_them)
    assert layer(features).numpy() == pytest.approx(on_a_cpu.numpy(), abs=1e-5)


@pytest.mark.parametrize("shape", [(4, 5), (1, 2)])
def test_circular_padding_and_its_gradient(shape):
    features = torch.randn(1, 2, *shape, dtype=torch.float64, requires_grad=True)
    assert torch.equal(_Wrap.apply(features), torch.nn.functional.pad(features, (1, 1, 1, 1), "circular"))
    assert torch.autograd.gradcheck(_Wrap.apply, features)


def test_mirrored_examples_are_still_solutions():
    import scalebridge

    def solved(pores):
        fields = scalebridge.permeability(pores, boundary="brownian", fields=True).fields
        return np.array([each.centred_flux() for each in fields.values()])

    pores = np.random.default_rng(0).random((8, 9)) < 0.8
    example = {"geometry": torch.from_numpy(pores[None]), "flux": torch.from_numpy(solved(pores)[None])}
    for seed in range(6):
        mirrored = build_network("fno-dct", {}).augmented(example, np.random.default_rng(seed))
        assert mirrored["flux"][0].numpy() == pytest.approx(solved(mirrored["geometry"][0].numpy()), abs=1e-3)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_target_with_mean_1000_survives_saving_and_loading(name):
    examples, network = batch(offset=1000.0), build_network(name, {})
    network.calibrate(examples)
    network.loss(examples).backward()
    torch.optim.Adam(network.parameters()).step()
    description = Description(
        architecture=name, options={}, boundary="periodic", geometry={}, training={}, fingerprint=""
    )
    files = {
        "model.json": description.model_dump_json().encode(),
        "model.safetensors": catalogue.packed(network.state_dict()),
    }
    with torch.no_grad():
        before, after = (
            each.eval().estimate(examples["geometry"]).k for each in (network, load_network(files.get, "m")[0])
        )
    assert np.array_equal(before, after)
    assert name == "potentials" or after == pytest.approx(1000, abs=3)

    for damaged, message in (
        ({"model.safetensors": files["model.safetensors"][:-5]}, "damaged"),
        ({"model.json": files["model.json"].replace(b'"format_version":1', b'"format_version":9')}, "upgrade"),
        ({"model.json": None}, "holds no"),
    ):
        with pytest.raises(InputError, match=message):
            load_network((files | damaged).get, "m")


def test_metrics_of_a_field_with_a_known_error():
    true = np.zeros((2, 2, 1, 2))
    true[0] = [[[3, 6]], [[4, 8]]]
    errors = flux_errors(true + np.array([[[2.0, -2.0]], [[1.0, 1.0]]]), true, direction=1)
    first = {name: values[0] for name, values in errors.items()}
    expected = {"mse": 2.5, "nmse": 2.5 / 7.5**2, "mae": 1.5, "rmse": 2.5**0.5, "nrmse": 2.5**0.5 / 7.5}
    assert first == pytest.approx(expected | {"pcc_along": 1, "pcc_across": -1})
    assert np.isnan(errors["nmse"][1])
