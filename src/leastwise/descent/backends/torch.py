"""PyTorch. An epoch's rows are gathered in one call, which leaves autograd as the only work for each batch."""

import torch

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.descent.backends import Objective, State, absent_device


def find_device(name: str) -> torch.device:
    try:
        torch.ones(1, dtype=torch.float64, device=name).item()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise absent_device(name, "torch", error) from None
    return torch.device(name)


class Backend:
    @torch.inference_mode(False)
    def __init__(self, block: Block, objective: Objective, device: torch.device) -> None:
        self.device = device
        self.columns = [torch.tensor(array, device=device) for array in objective.columns(block)]
        self.decay = torch.tensor(objective.decay[:, None], device=device)

    @torch.inference_mode(False)
    @torch.enable_grad()
    def update(
        self, state: State, order: Integers, batch_size: int, rates: Floats, momentum: float
    ) -> None:
        weights, velocity, steps = (
            torch.tensor(array, device=self.device)
            for array in (state.weights.T, state.velocity.T, rates)
        )
        rows = torch.tensor(order.astype("int64"), device=self.device)
        features, targets, row_weights = (column.index_select(0, rows) for column in self.columns)
        shares = row_weights / batch_size
        if short := len(order) % batch_size:
            shares[-short:] = row_weights[-short:] / short
        tracked = weights.detach().requires_grad_()  # the same memory, so it follows each step
        for z, y, share in zip(
            *(column.split(batch_size) for column in (features, targets, shares)), strict=True
        ):
            residuals = torch.addmm(y, z, tracked, beta=-1)
            (gradient,) = torch.autograd.grad(residuals, tracked, residuals.detach() * share)
            velocity = gradient.addcmul_(self.decay, weights).add_(velocity, alpha=momentum)
            weights.addcmul_(velocity, steps, value=-1)
        state.weights[:], state.velocity[:] = weights.T.cpu().numpy(), velocity.T.cpu().numpy()
