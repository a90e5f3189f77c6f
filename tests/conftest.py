import copy
import gc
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


@pytest.fixture(scope="session", autouse=True)
def shipped_files_composed_once():
    """Each command composes them anew, and they never change here."""
    from neuroevo.config.files import SHIPPED, ConfigFiles

    composed, compose = {}, ConfigFiles.compose

    def remembering(files, *named):
        if list(files._folders) != [SHIPPED]:
            return compose(files, *named)
        if named not in composed:
            composed[named] = compose(files, *named)
        return copy.deepcopy(composed[named])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ConfigFiles, "compose", remembering)
        yield


def pytest_collection_finish():
    """The collector, and each check of a world, would walk a million imported objects."""
    gc.freeze()
    gc.set_threshold(10_000)
