"""PyTorch. The rows are gathered in one call, and each batch takes a few operations in place."""

import numpy as np
import torch

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.descent.backends import Iterates, Objective, absent_device
from leastwise.descent.backends.augmented import (
    augmented_rows,
    needs_no_velocity,
    split_batches,
    stack_state,
    store_state,
)


def find_device(name: str) -> torch.device:
    """The device of this name, once it has shown that it can hold a float64."""
    try:
        torch.ones(1, dtype=torch.float64, device=name).item()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise absent_device(name, "torch", error) from None
    return torch.device(name)


class Backend:
    def __init__(self, block: Block, objective: Objective, device: torch.device) -> None:
        self.device = device
        self.decay = objective.decay
        self.is_penalised = bool(objective.decay.any())
        self.table = self._tensor(augmented_rows(block, objective))

    @torch.inference_mode()
    def update(
        self, iterates: Iterates, order: Integers, batch_size: int, rates: Floats, momentum: float
    ) -> None:
        state = self._tensor(stack_state(iterates, rates, momentum, self.decay))
        weights, velocity, rate_tensor, _, decay = state.unbind()

        def step(rows: torch.Tensor) -> None:
            residuals = torch.nn.functional.linear(weights, rows)
            velocity.addmm_(residuals, rows, beta=momentum, alpha=1 / rows.shape[0])
            if self.is_penalised:
                velocity.addcmul_(decay, weights)
            weights.addcmul_(rate_tensor, velocity, value=-1)

        leading, last = split_batches(order, batch_size)
        batches = self._gather(leading)
        if needs_no_velocity(rates, momentum, self.decay):
            _plain_steps(weights[0], batches, float(rates[0]))
        else:
            for rows in batches:
                step(rows)
        step(self._gather(last))
        store_state(iterates, state.cpu().numpy())

    def _gather(self, numbers: Integers) -> torch.Tensor:
        """The table's row in place of each of these row numbers."""
        index = self._tensor(numbers.astype(np.int64).ravel())
        return self.table.index_select(0, index).unflatten(0, numbers.shape)

    def _tensor(self, values: Floats | Integers) -> torch.Tensor:
        return torch.as_tensor(values, device=self.device)


def _plain_steps(weights: torch.Tensor, batches: torch.Tensor, rate: float) -> None:
    """Steps of one run with no momentum or penalty, which need no velocity. Works in place."""
    free_weights = weights[:-1]
    features_by_column = batches[:, :, :-1].mT
    multiplier = -rate / batches.shape[1]
    for rows, features in zip(batches, features_by_column, strict=True):
        free_weights.addmv_(features, rows.mv(weights), alpha=multiplier)
