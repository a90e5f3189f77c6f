import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def reference_data():
    """The folder of the original systems' weights and recordings, which we may not ship."""
    folder = os.environ.get("NEUROEVO_REFERENCE_DATA")
    if not folder:
        pytest.skip("NEUROEVO_REFERENCE_DATA is not set")
    return Path(folder)
