"""The training loop of `refiner=sgd`, an epoch at a time."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from halfway.mapping.refiners.pairs import AlignedPairs
from halfway.mapping.steps import MLP, Linear, Step
from halfway.wordspace.errors import HalfwayError

DIVERGED = 100  # times the first loss, or the rows' mean squared length if that is more
DECAY_STEPS = 10  # the rate is halved after so many steps, and falls as 1 / steps from there
MLP_RATE = 0.15  # of the linear map's: the hidden units all push one way, and would overshoot
WEAKEST_VARIANCE = 1e-4  # of the mean: whitening goes no further, or it would blow up noise


class Correction(nn.Module):
    """What is added to one side's rows, at first 0: a linear map and, if `hidden`, an MLP.

    It reads the rows whitened. That changes neither the model nor the best fit, but word vectors
    are so lopsided that without it a hundred epochs still end points short of the closed form.
    """

    def __init__(self, rows: Tensor, hidden: int, ridge: float, generator: torch.Generator) -> None:
        super().__init__()
        count, dimension = rows.shape
        self.scale = rows.square().sum(1).mean().sqrt().clamp(min=1e-30)
        scaled = (rows / self.scale).double()
        variances, directions = torch.linalg.eigh(scaled.T @ scaled / count)
        variances = (dimension * (variances + ridge / count)).clamp(min=WEAKEST_VARIANCE)
        self.whitening = ((directions * variances.rsqrt()) @ directions.T).float()
        inner = torch.randn(dimension, hidden, generator=generator, device=rows.device)
        self.skip = nn.Parameter(rows.new_zeros(dimension, dimension))
        self.inner = nn.Parameter(inner * (2 / max(hidden, 1)) ** 0.5)
        self.bias = nn.Parameter(rows.new_zeros(hidden))
        self.outer = nn.Parameter(rows.new_zeros(hidden, dimension))

    def problem(self, rows: Tensor, goals: Tensor) -> tuple[Tensor, Tensor]:
        """Its inputs and wanted outputs. They have no unit, so one rate suits all vectors."""
        return rows @ self.whitening / self.scale, (goals - rows) / self.scale

    def forward(self, inputs: Tensor) -> Tensor:
        linear = inputs @ self.skip
        if not len(self.bias):
            return linear
        return linear + torch.relu(inputs @ self.inner + self.bias) @ self.outer

    def penalty(self) -> Tensor:
        """‖W − I‖² for the whole linear map W, plus the squares of the MLP's two matrices."""
        matrices = (self.whitening @ self.skip, self.whitening @ self.inner, self.outer)
        return torch.stack([matrix.square().sum() for matrix in matrices]).sum()

    def step(self) -> Step:
        skip = torch.eye(len(self.skip), device=self.skip.device) + self.whitening @ self.skip
        if not len(self.bias):
            return Linear(skip)
        return MLP(skip, self.whitening @ self.inner, self.bias * self.scale, self.outer)


Problems = dict[str, tuple[Tensor, Tensor]]  # each side's inputs and wanted outputs


class Descent:
    """Adam on the squared distance from each side's corrected rows to the meeting points."""

    def __init__(
        self,
        corrections: dict[str, Correction],
        pairs: AlignedPairs,
        *,
        target_weight: float,
        ridge: float,
        lr: float,
        batch_size: int,
    ) -> None:
        self.corrections = corrections
        self.target_weight = target_weight
        self.ridge = ridge
        self.lr = lr
        self.count = len(pairs.source)
        self.batches = -(-self.count // batch_size)
        self.parameters = [p for c in corrections.values() for p in c.parameters() if p.numel()]
        self.training = self.problems(pairs)
        self.first_loss = self.loss(self.training)
        # Adam moves each weight by about its rate. At a rate of 1, a step is as long as the way.
        way = (self.first_loss / pairs.source.shape[1]) ** 0.5
        groups = [
            {"params": [parameter], "unit": way if name == "skip" else way * MLP_RATE}
            for correction in corrections.values()
            for name, parameter in correction.named_parameters()
            if parameter.numel()
        ]
        # The usual momentum of 0.9 swings for longer than the whole descent takes.
        self.optimizer = torch.optim.Adam(groups, betas=(0.5, 0.99), fused=True)
        self.epoch = 0

    def problems(self, pairs: AlignedPairs) -> Problems:
        goals = pairs.meeting_points(self.target_weight)
        return {
            side: c.problem(getattr(pairs, side), goals) for side, c in self.corrections.items()
        }

    def run_epoch(self, generator: torch.Generator) -> float:
        """The mean loss of its batches, without the penalty."""
        order = torch.randperm(self.count, generator=generator, device=generator.device)
        losses = []
        for step, batch in enumerate(order.tensor_split(self.batches), self.epoch * self.batches):
            for group in self.optimizer.param_groups:
                group["lr"] = self.lr * group["unit"] / (1 + step / DECAY_STEPS)
            self.optimizer.zero_grad()
            with torch.enable_grad():
                objective = loss = self._loss(self.training, batch)
                if self.ridge:
                    penalty = sum(correction.penalty() for correction in self.corrections.values())
                    objective = loss + self.ridge / self.count * penalty
                objective.backward()
            self.optimizer.step()
            losses.append(loss.detach())
        self.epoch += 1
        mean = float(torch.stack(losses).mean())
        if not mean <= DIVERGED * max(1.0, self.first_loss):
            raise HalfwayError(
                f"refiner=sgd diverged in epoch {self.epoch}: its loss went from "
                f"{self.first_loss:.3g} to {mean:.3g}. Give a refiner.lr below {self.lr:g}."
            )
        return mean

    @torch.no_grad()
    def loss(self, problems: Problems) -> float:
        return float(self._loss(problems, slice(None)))

    def state(self) -> dict[str, Any]:
        return {
            "epoch": self.epoch,
            "parameters": [p.detach().clone() for p in self.parameters],
            "moments": copy.deepcopy([self.optimizer.state[p] for p in self.parameters]),
        }

    @torch.no_grad()
    def load(self, state: dict[str, Any]) -> None:
        self.epoch = state["epoch"]
        saved = zip(self.parameters, state["parameters"], state["moments"], strict=True)
        for parameter, value, moments in saved:
            parameter.copy_(value)
            self.optimizer.state[parameter] = copy.deepcopy(moments)

    def _loss(self, problems: Problems, rows: Tensor | slice) -> Tensor:
        losses = [
            (self.corrections[side](inputs[rows]) - wanted[rows]).square().sum(1).mean()
            for side, (inputs, wanted) in problems.items()
        ]
        return torch.stack(losses).sum()
