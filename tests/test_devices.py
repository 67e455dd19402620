"""Choosing a device, and seeding it."""

import choicelens as cl
import numpy as np
import pytest
import torch
from choicelens.cli import main
from choicelens.nets.devices import choose_device, seeded

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
BRIEF = {"check_every": 10, "patience": 2, "progress": False}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    cl.lmnl("price", cl.simulate.confounded(200), learn="style", **BRIEF).save(folder)
    return folder


def test_a_gpu_without_kernels_is_passed_over_or_refused(monkeypatch):
    tried, ones = [], torch.ones

    def fail_on_gpu(*shape, device):
        tried.append(device)
        if device == "cuda":
            raise RuntimeError("CUDA error: no kernel image is available")
        return ones(*shape)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail_on_gpu)
    assert choose_device().type == "cpu" and tried == ["cuda"]
    with pytest.raises(cl.ChoiceError, match=r"`cuda` cannot be used.*no kernel image"):
        choose_device("cuda")


def test_every_interface_takes_a_device_and_refuses_apples(saved, tmp_path, capsys):
    houses = cl.simulate.houses(tmp_path, 40)
    with pytest.raises(cl.ChoiceError, match="no supported device `mps`"):
        cl.lmnl("price", houses, device="mps")
    with pytest.raises(cl.ChoiceError, match="no supported device `mps`"):
        cl.load(saved, device="mps")
    (table,) = tmp_path.glob("*.csv")
    command = f"fit {table} --formula price --choice chosen --case id --alt listing --image photo"
    assert main([*command.split(), "--device", "mps"]) == 1
    assert "no supported device `mps`" in capsys.readouterr().err


def test_seeding_the_cpu_restores_its_stream_and_touches_no_gpu(monkeypatch):
    seeds = []
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeds.append)
    monkeypatch.setattr(torch.cuda, "manual_seed", seeds.append)
    before = torch.get_rng_state()
    with seeded(3, torch.device("cpu")):
        drawn = torch.rand(2)
    assert torch.equal(drawn, torch.rand(2, generator=torch.Generator().manual_seed(3)))
    assert torch.equal(before, torch.get_rng_state()) and not seeds


@needs_gpu
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_callers_cuda_stream_is_kept(device):
    torch.cuda.manual_seed(77)
    before = torch.cuda.get_rng_state()
    with seeded(3, choose_device(device)):
        drawn = torch.rand(2, device=device)
    assert torch.equal(before, torch.cuda.get_rng_state())
    assert torch.equal(
        drawn, torch.rand(2, device=device, generator=torch.Generator(device).manual_seed(3))
    )


@needs_gpu
def test_a_fit_is_loaded_onto_the_named_device_and_predicts_alike(saved):
    data, used = cl.simulate.confounded(50, seed=1), torch.cuda.memory_allocated()
    on_cpu = cl.load(saved, device="cpu")
    assert torch.cuda.memory_allocated() <= used
    used = torch.cuda.memory_allocated()
    on_gpu = cl.load(saved)
    assert torch.cuda.memory_allocated() > used
    np.testing.assert_allclose(on_cpu.predict(data), on_gpu.predict(data), atol=1e-4)
