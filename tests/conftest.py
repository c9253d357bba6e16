from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of real models, reference catalogues and scripts that may lie beside the checkout."""
    if not (SHARED / "corpus").is_dir():
        pytest.skip("needs the reference models in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def corpus(shared):
    return shared / "corpus"
