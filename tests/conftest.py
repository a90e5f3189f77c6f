import os

import pytest
import torch

os.environ.setdefault("NEUROEVO_VERIFY", "1")  # after every pass of the compiler

# Triton reads this on import. With no GPU, its kernels run in the interpreter on CPU tensors.
if not torch.cuda.is_available():
    os.environ.setdefault("TRITON_INTERPRET", "1")


@pytest.fixture(scope="session", autouse=True)
def own_records(tmp_path_factory):
    """The record of which runs are the user's own, which would otherwise go in their home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield
