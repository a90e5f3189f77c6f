"""The processor that kernels are compiled for."""

import os
from dataclasses import dataclass

import llvmlite.binding as llvm


@dataclass(frozen=True)
class Processor:
    name: str
    features: str  # as LLVM lists them

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def lanes(self) -> int:
        """The float32s in a vector register."""
        return 16 if self.has("avx512f") else 8 if self.has("avx") else 4

    @property
    def gathers(self) -> bool:
        """Whether it has an instruction for that which LLVM finds worth using."""
        return self.has("avx512f") or (self.has("avx2") and not self.name.startswith("znver"))

    def masks(self, size: int) -> bool:
        """Whether it can load or store only some lanes, of so many bytes each."""
        return self.has("avx512bw") or (self.has("avx") and size >= 4)

    def masks_slowly(self, size: int) -> bool:
        """AVX's masked store takes AMD's cores over ten cycles, and holds up a load after it."""
        return self.masks(size) and not self.has("avx512f")

    @property
    def registers(self) -> int:
        return 32 if self.has("avx512f") or not self.has("sse2") else 16


def host() -> Processor:
    """This one. The variable that holds torch to AVX2 holds kernels to it too."""
    features = llvm.get_host_cpu_features()
    if os.environ.get("ATEN_CPU_CAPABILITY") == "avx2":
        features.update({name: False for name in features if name.startswith(("avx512", "avx10"))})
    return Processor(llvm.get_host_cpu_name(), features.flatten())
