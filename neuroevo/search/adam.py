"""Adam (Kingma and Ba 2015) in the form that EvoTorch's searchers take.

EvoTorch's own wraps torch.optim, whose first use spends seconds importing torch's compiler.
"""

import torch
from torch import Tensor


class Adam:
    def __init__(
        self, like: Tensor, rate: float, beta1: float, beta2: float, epsilon: float
    ) -> None:
        self._rate, self._betas, self._epsilon = rate, (beta1, beta2), epsilon
        self.state = {
            "step": torch.tensor(0),
            "exp_avg": torch.zeros_like(like),
            "exp_avg_sq": torch.zeros_like(like),
        }

    def ascent(self, gradient: Tensor) -> Tensor:
        """The step to take up this gradient."""
        (beta1, beta2), step = self._betas, int(self.state["step"].add_(1))
        mean = self.state["exp_avg"].lerp_(gradient, 1 - beta1)
        square = self.state["exp_avg_sq"].mul_(beta2).addcmul_(gradient, gradient, value=1 - beta2)
        size = (square.sqrt() / (1 - beta2**step) ** 0.5).add_(self._epsilon)
        return torch.zeros_like(mean).addcdiv_(mean, size, value=self._rate / (1 - beta1**step))
