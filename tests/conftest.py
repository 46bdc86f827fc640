"""What all tests share: the real data, where it is present, and repeatable property tests."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of real studies, which are not ours to distribute."""
    beside_checkout = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("MSTKNN_DATA") or beside_checkout)
    if not folder.is_dir():
        pytest.skip(f"the real data is not at {folder}; set MSTKNN_DATA")
    return folder
