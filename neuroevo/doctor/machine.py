"""What this machine has, and which device the other checks are to try."""

import os
import platform
import shutil
from functools import partial
from importlib.metadata import distributions

from neuroevo.doctor.worker import Checks, Result
from neuroevo.errors import UserError

PACKAGES = (
    *("neuroevo", "torch", "triton", "llvmlite", "numba", "numpy"),
    *("evotorch", "hydra-core", "gymnasium", "tensorboard"),
)


def machine_checks(device: str) -> Checks:
    return {
        "system": _system,
        "versions": _versions,
        "processor": _processor,
        "gpu": _gpu,
        "device": partial(_device, device),
        "worlds": _worlds,
    }


def _system() -> Result:
    facts = {"system": platform.platform(), "python": platform.python_version()}
    return f"{facts['system']}, Python {facts['python']}", facts


def _versions() -> Result:
    found = {name: one.version for name in PACKAGES for one in distributions(name=name)}
    return ", ".join(map(" ".join, found.items())), {"versions": found}


def _processor() -> Result:
    import llvmlite.binding as llvm
    import torch

    name, vectors = llvm.get_host_cpu_name(), torch.backends.cpu.get_cpu_capability()
    threads = torch.get_num_threads()
    words = f"{name} with {vectors}; torch uses {threads} of {os.cpu_count()} threads"
    return words, {"processor": name, "vectors": vectors, "threads": threads}


def _gpu() -> Result:
    import torch

    from neuroevo.engines.hardware import gpu_problem

    build = f"CUDA {torch.version.cuda}" if torch.version.cuda else "the CPU"
    build = f"ROCm {torch.version.hip}" if torch.version.hip else build
    if not torch.cuda.is_available():
        unused = ", though NVIDIA's driver is installed" * bool(shutil.which("nvidia-smi"))
        return f"none{unused}; this torch is built for {build}", {"gpus": []}
    cards = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
    names = [f"{c.name} (sm_{c.major}{c.minor}, {c.total_memory / 2**30:.0f} GB)" for c in cards]
    words = f"{', '.join(names)}; this torch is built for {build}"
    if problem := gpu_problem(torch.device("cuda")):
        raise UserError(f"{words}, and {problem}")
    return words, {"gpus": names}


def _device(asked: str) -> Result:
    from neuroevo.engines.hardware import Hardware
    from neuroevo.schema import build

    device = str(build(Hardware, {"device": asked}).torch_device)
    return device, {"device": device}


def _worlds() -> Result:
    from neuroevo.config.catalog import Catalog
    from neuroevo.subjects import torch_worlds

    names = torch_worlds(Catalog())
    return ", ".join(names), {"worlds": names}
