import numpy as np
import pytest
import torch

from genomc.errors import InputError
from genomc.mcmc.devices import Backend
from genomc.mcmc.hmc import hmc_step, mirror_step, points_at
from genomc.mcmc.jumps import Jumper, fit_jumps
from genomc.mixture import Design, deconvolve, simulate_mixture
from genomc.mixture.model import MixtureModel
from genomc.mixture.settings import Settings
from genomc.mixture.target import MixtureTarget
from tests.mixture import twin
from tests.mixture.test_likelihood_ratio import MIXTURE, PEOPLE, agrees


class OneDevice(torch.overrides.TorchFunctionMode):
    """Meta tensors accept some CPU operands that CUDA would refuse or copy."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        flat = [item for arg in args for item in (arg if isinstance(arg, list | tuple) else [arg])]
        assert all(item.is_meta for item in flat if isinstance(item, torch.Tensor)), function
        return function(*args, **(kwargs or {}))


def test_an_iteration_keeps_to_its_device_and_never_reads_from_it(monkeypatch):
    """A meta tensor has no values, so any synchronisation with the host raises."""
    case = twin.make_case(twin.OBSERVED, MIXTURE, [{15: 300}, {}, {16: 3500}], people=PEOPLE)
    model = MixtureModel(case, 5, [case.references["major"]], Settings(seed=0, device="cpu"))
    model.backend = Backend("meta")
    monkeypatch.setattr(model, "batches", lambda unknowns: (8, 4))
    monkeypatch.setattr("genomc.mixture.target.graphed", lambda target: target)
    hmc, rng = MixtureTarget(model, model.base).hamiltonian(), np.random.default_rng(0)
    position, mirrors = (
        torch.as_tensor(array, device="meta") for array in (hmc.initial(rng)[:8], hmc.mirrors)
    )
    jumper = Jumper(
        fit_jumps(rng.normal(size=(8, 50, position.shape[1])), np.arange(3), rng), position.device
    )
    with OneDevice():
        points, _ = hmc_step(points_at(hmc.target, position), hmc.target, mirrors[0], position[:, 0], 2, rng)
        points = jumper.step(points, hmc.target, rng)
        points = mirror_step(points, hmc.target, mirrors, rng)
    assert points.gradient.is_meta
    assert points.gradient.shape == position.shape


def test_digits_do_not_depend_on_the_number_of_threads():
    case = simulate_mixture(
        Design(proportions=(8, 4, 2, 1), template=150), kit="identifiler plus", seed=1
    ).case()
    threads, results = torch.get_num_threads(), []
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            run = deconvolve(case, contributors=4, seed=7)
            results.append(run.likelihood_ratio("donor1", precision=0.2).to_dict())
            assert torch.get_num_threads() == count
    finally:
        torch.set_num_threads(threads)
    assert results[0] == results[1]


def test_the_memory_limit_is_the_same_on_a_machine_of_many_cores(monkeypatch):
    case, settings = simulate_mixture(Design((1,) * 5, replicates=3), seed=1).case(), Settings(device="cpu")
    monkeypatch.setattr(torch, "get_num_threads", lambda: 128)
    assert 2 <= MixtureModel(case, 6, (), settings).threads < 128
    monkeypatch.setattr("genomc.mixture.model.MEMORY_LIMIT", 2**26)
    with pytest.raises(InputError, match=r"most of it for \w+ with its \d+ alleles"):
        MixtureModel(case, 6, (), settings)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_cuda_without_a_gpu_is_a_clear_error():
    with pytest.raises(InputError, match="no CUDA device"):
        deconvolve(twin.make_case(twin.OBSERVED, MIXTURE), contributors=2, device="cuda")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("profile", [twin.PAPER, twin.OBSERVED], ids=lambda profile: profile.name)
def test_cuda_repeats_itself_and_agrees_with_the_cpu(profile):
    case = twin.make_case(profile, MIXTURE, people=PEOPLE)
    on_cpu, first, second = (
        deconvolve(case, contributors=3, device=device, seed=1).likelihood_ratio("minor")["minor"]
        for device in ("cpu", "cuda", "cuda")
    )
    assert first == second
    assert agrees(first, on_cpu.log10_lr, on_cpu.mcse)
