"""PyTorch. An epoch's rows are gathered in one call, which leaves each batch only its autograd."""

import torch

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.descent.backends import Iterates, Objective, absent_device


def find_device(name: str) -> torch.device:
    """The device of this name, once it has shown that it can hold a float64."""
    try:
        torch.ones(1, dtype=torch.float64, device=name).item()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise absent_device(name, "torch", error) from None
    return torch.device(name)


class Backend:
    """Its methods switch autograd on for themselves, since the caller may have it off."""

    @torch.inference_mode(False)
    def __init__(self, block: Block, objective: Objective, device: torch.device) -> None:
        self.device = device
        rows = objective.scaled_rows(block)
        self.features = self._tensor(rows.features)
        self.targets = self._tensor(rows.targets)
        self.row_weights = self._tensor(rows.row_weights)
        self.decay = self._tensor(objective.decay[:, None])

    @torch.inference_mode(False)
    @torch.enable_grad()
    def update(
        self, iterates: Iterates, order: Integers, batch_size: int, rates: Floats, momentum: float
    ) -> None:
        weights = self._tensor(iterates.weights.T)
        velocity = self._tensor(iterates.velocity.T)
        rate_tensor = self._tensor(rates)

        rows = self._tensor(order.astype("int64"))
        features = self.features.index_select(0, rows)
        targets = self.targets.index_select(0, rows)
        shares = _shares_of_batch(self.row_weights.index_select(0, rows), batch_size)
        batches = zip(
            features.split(batch_size),
            targets.split(batch_size),
            shares.split(batch_size),
            strict=True,
        )

        tracked = weights.detach().requires_grad_()  # the same memory, so it follows each step
        for batch_features, batch_targets, batch_shares in batches:
            residuals = torch.addmm(batch_targets, batch_features, tracked, beta=-1)
            (gradient,) = torch.autograd.grad(residuals, tracked, residuals.detach() * batch_shares)
            gradient.addcmul_(self.decay, weights)
            velocity = gradient.add_(velocity, alpha=momentum)
            weights.addcmul_(velocity, rate_tensor, value=-1)
        iterates.weights[:] = weights.T.cpu().numpy()
        iterates.velocity[:] = velocity.T.cpu().numpy()

    def _tensor(self, values: Floats) -> torch.Tensor:
        return torch.tensor(values, device=self.device)


def _shares_of_batch(row_weights: torch.Tensor, batch_size: int) -> torch.Tensor:
    """Each row's weight, divided by the size of its batch. The last batch may be short."""
    shares = row_weights / batch_size
    left_over = len(row_weights) % batch_size
    if left_over:
        shares[-left_over:] = row_weights[-left_over:] / left_over
    return shares
