"""The tests here run on a real GPU, or on the emulator when test_emulator.py starts them."""

import importlib.util
import os
import sys

import pytest

from mstknn.engine.graph.backends import cuda

if EMULATOR := os.environ.get("MSTKNN_EMULATOR"):
    spec = importlib.util.spec_from_file_location("mstknn._cuda", EMULATOR)
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])


@pytest.fixture
def gpu(monkeypatch):
    """The first GPU, with buffers so small that tiny inputs take several rounds of them."""
    monkeypatch.setattr(cuda, "STAGE_BYTES", 10_007)
    monkeypatch.setattr(cuda, "ENCODING_BYTES", 100_000)
    cuda._probed.cache_clear()
    try:
        yield cuda.open_gpu(0)
    except cuda.UnusableError as error:
        if EMULATOR or os.environ.get("MSTKNN_REQUIRE_GPU"):
            raise
        pytest.skip(f"no GPU: {error}")
    finally:
        cuda._probed.cache_clear()


@pytest.fixture
def second_gpu(gpu):
    """The emulator's is an sm_75, which multiplies with other instructions than its first."""
    if cuda.gpu_count() < 2:
        pytest.skip("there is only one GPU")
    return cuda.open_gpu(1)


@pytest.fixture
def emulator(gpu):
    if not EMULATOR:
        pytest.skip("needs the emulator's made-up devices")


@pytest.fixture
def hardware(gpu):
    if EMULATOR:
        pytest.skip("needs a real GPU")
