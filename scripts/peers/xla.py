"""JAX at its best: every core busy, wide vectors, and blocks of genomes that stay in the cache."""

import math
import os
from collections.abc import Callable
from typing import Any

import jax
from jax import Array
from jax.sharding import Mesh, PartitionSpec

from scripts.peers.avx2 import hide_avx512


def use(device: str, cores: int) -> None:
    """Call it before JAX computes anything."""
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # other processes wait on the same GPU
    jax.config.update("jax_platforms", device)
    if device == "cpu":
        # A core that is a device of its own runs a whole scan without waiting for the others.
        jax.config.update("jax_num_cpu_devices", math.gcd(cores, 64))
        os.environ["XLA_FLAGS"] = "--xla_cpu_prefer_vector_width=512"
        if os.environ.get("ATEN_CPU_CAPABILITY") == "avx2":  # as torch and the kernels are
            os.environ["XLA_FLAGS"] = "--xla_cpu_max_isa=AVX2"
            hide_avx512()
    else:
        os.environ.setdefault("CUDA_VISIBLE_DEVICES", "0")  # one GPU, as neuroevo has
    try:
        jax.devices()
    except (RuntimeError, AssertionError) as error:
        raise RuntimeError(f"this JAX has no {device} backend") from error


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def over_genomes(play: Callable[[Array, Array], Any], block: int) -> Callable[[Array, Array], Any]:
    """`vmap(play)` over genomes that share a key. Each core of a CPU takes `block` at a time."""
    if not on_cpu():
        return jax.vmap(play, in_axes=(0, None))

    def in_blocks(genomes: Array, key: Array) -> Any:
        return jax.lax.map(lambda genome: play(genome, key), genomes, batch_size=block)

    shared, own = PartitionSpec(), PartitionSpec("cores")
    mesh = Mesh(jax.devices(), "cores")
    return jax.shard_map(
        in_blocks, mesh=mesh, in_specs=(own, shared), out_specs=own, check_vma=False
    )
