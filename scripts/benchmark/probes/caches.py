"""A cold start."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

VARIABLES = ("NEUROEVO_CACHE", "NUMBA_CACHE_DIR", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH")


@contextmanager
def empty_caches() -> Iterator[Path]:
    """Sends whatever is compiled, here or by a command started from here, to a new folder."""
    with tempfile.TemporaryDirectory() as folder:
        places = {name: str(Path(folder, name)) for name in VARIABLES}
        with patch.dict(os.environ, places):
            yield Path(folder)
