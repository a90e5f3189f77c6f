"""Refuses a search that cannot fit in memory, before it starts."""

import math
import os
from pathlib import Path

import torch

from neuroevo.errors import UserError
from neuroevo.search.search import Search

CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def search_bytes(search: Search, genes: int, episodes: int) -> int:
    matrices, per_genome = _bytes(search, genes, episodes)
    return matrices + search.population * per_genome


def _bytes(search: Search, genes: int, episodes: int) -> tuple[int, int]:
    """Of the matrices, and for each genome."""
    return 4 * search.MATRICES * genes**2, 4 * (search.COPIES * genes + 4 * episodes)


def require_memory(search: Search, name: str, genes: int, episodes: int, capacity: float) -> None:
    if (needed := search_bytes(search, genes, episodes)) <= capacity:
        return
    matrices, per_genome = _bytes(search, genes, episodes)
    shortage = f"needs {needed / 2**30:,.1f} GB, more than this machine has"
    shortage += f" ({capacity / 2**30:,.1f} GB)"
    if matrices > capacity / 2:
        raise UserError(
            f"search={name} keeps {genes:,} × {genes:,} covariances and {shortage}. "
            f"Use search={search.LEANER}, which keeps one variance a gene, or a smaller policy."
        )
    most = int((capacity - matrices) // per_genome)
    remedy = f"at most {most:,} genomes, or a smaller policy" if most > 1 else "a smaller policy"
    raise UserError(
        f"search.population={search.population} with {genes} genes and episodes={episodes} "
        f"{shortage}. Use {remedy}."
    )


def memory_of(device: torch.device) -> float:
    """In bytes; infinite where the system does not say."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    if not hasattr(os, "sysconf"):
        return math.inf
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limit = CONTAINER_LIMIT.read_text().strip() if CONTAINER_LIMIT.exists() else "max"
    return installed if limit == "max" else min(installed, int(limit))
