"""Training two maps so that each pair outscores the words that are confused with it."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from halfway.mapping.context import FitContext
from halfway.mapping.induction import Pairs
from halfway.mapping.steps import MLP, Linear, Step, unit
from halfway.wordspace.errors import HalfwayError
from halfway.wordspace.progress import progress

RIVALS = 32  # a word's negatives are drawn from so many of its nearest words
STEPS_BETWEEN_REPORTS = 25
INNER_LR = 10  # times the rate: the hidden layer's input weights are that much larger


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch_size: int
    negatives: int
    temperature: float
    lr: float


class Network(nn.Module):
    """One side's map while it trains: a linear map, beside a hidden layer that starts silent."""

    def __init__(self, start: Tensor, hidden: int, generator: torch.Generator) -> None:
        super().__init__()
        inner = start.new_empty(len(start), hidden).normal_(generator=generator)
        self.skip = nn.Parameter(start.clone())
        self.inner = nn.Parameter(inner)
        self.bias = nn.Parameter(start.new_zeros(hidden))
        self.outer = nn.Parameter(start.new_zeros(hidden, start.shape[1]))
        self.scale = max(hidden, 1) ** -0.5  # so that one rate suits any width

    def forward(self, vectors: Tensor) -> Tensor:
        hidden = torch.relu(torch.addmm(self.bias, vectors, self.inner))
        return unit(torch.addmm(vectors @ self.skip, hidden, self.outer, alpha=self.scale))

    def packed(self) -> Tensor:
        """Its step as one tensor, which is how the loop of rounds keeps a map."""
        tensors = self.skip, self.inner, self.bias, self.outer * self.scale
        return torch.cat([tensor.detach().flatten() for tensor in tensors])


def unpack(packed: Tensor, inputs: int, hidden: int, outputs: int) -> Step:
    shapes = (inputs, outputs), (inputs, hidden), (1, hidden), (hidden, outputs)
    parts = packed.split([rows * columns for rows, columns in shapes])
    skip, inner, bias, outer = (part.view(shape) for part, shape in zip(parts, shapes, strict=True))
    return MLP(skip, inner, bias[0], outer) if hidden else Linear(skip)


def train(
    networks: Sequence[Network],
    vectors: Sequence[Tensor],
    pairs: Pairs,
    schedule: Schedule,
    context: FitContext,
    stage: str,
) -> None:
    """InfoNCE in both directions. A batch shares its hard negatives. Each argument is by side."""
    words, device = (pairs.source, pairs.target), context.device
    rivals = _rivals(networks, vectors, words, context)
    slow = [p for network in networks for p in (network.skip, network.outer)]
    fast = [p for network in networks for p in (network.inner, network.bias)]
    optimizer = torch.optim.Adam(slow, lr=schedule.lr, fused=True)
    optimizer.add_param_group({"params": fast, "lr": INNER_LR * schedule.lr})
    decay = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda n: 1 - n / max(schedule.steps, 1))
    size = min(schedule.batch_size, pairs.size)
    for step in progress(range(1, schedule.steps + 1), stage, unit="step"):
        batch = torch.randperm(pairs.size, generator=context.generator, device=device)[:size]
        shown = []
        for own, near in zip(words, rivals, strict=True):
            drawn = torch.randint(
                near.shape[1],
                (size, schedule.negatives),
                generator=context.generator,
                device=device,
            )
            shown.append(torch.cat([own[batch], near[batch].gather(1, drawn).flatten()]))
        with torch.enable_grad():
            mapped = [networks[side](vectors[side][shown[side]]) for side in (0, 1)]
            loss = contrastive_loss(mapped, shown, size, pairs, vectors, schedule.temperature)
            optimizer.zero_grad()
            loss.backward()
        optimizer.step()
        decay.step()
        if step % STEPS_BETWEEN_REPORTS == 0 or step == schedule.steps:
            if not loss.isfinite():
                raise HalfwayError(
                    f"contrastive diverged within {step} steps. Lower aligner.lr from "
                    f"{schedule.lr:g}, or raise aligner.temperature."
                )
            context.log(step, stage=stage, loss=float(loss.detach()))


def contrastive_loss(
    mapped: Sequence[Tensor],
    shown: Sequence[Tensor],
    size: int,
    known: Pairs,
    vectors: Sequence[Tensor],
    temperature: float,
) -> Tensor:
    """The first `size` words `shown` of the two sides are pairs; the rest are negatives.

    A word counts once, however often it was drawn, and never against its own translation.
    """
    places = [_last_places(words, len(side)) for words, side in zip(shown, vectors, strict=True)]
    count = len(shown[0])
    translates = torch.zeros(count + 1, count + 1, dtype=torch.bool, device=shown[0].device)
    translates[places[0][known.source], places[1][known.target]] = True
    right = (mapped[0][:size] * mapped[1][:size]).sum(1) / temperature
    loss = right.new_zeros(())
    for side, other, table in ((0, 1, translates), (1, 0, translates.T)):
        repeated = places[other][shown[other]] != torch.arange(count, device=right.device)
        excluded = table[places[side][shown[side][:size]], :count] | repeated
        wrong = (mapped[side][:size] / temperature @ mapped[other].T).masked_fill(excluded, -1e30)
        loss = loss - torch.cat([right[:, None], wrong], 1).log_softmax(1)[:, 0].mean() / 2
    return loss


def _last_places(words: Tensor, vocabulary: int) -> Tensor:
    """Where each word of the vocabulary last stands among `words`; one past the end if nowhere."""
    places = words.new_full((vocabulary,), len(words))
    order = torch.arange(len(words), device=words.device)
    return places.scatter_reduce_(0, words, order, "amax", include_self=False)


@torch.no_grad()
def _rivals(
    networks: Sequence[Network],
    vectors: Sequence[Tensor],
    words: Sequence[Tensor],
    context: FitContext,
) -> list[Tensor]:
    """For each side and pair, that side's words nearest to the pair's other word."""
    mapped = [unit(side @ network.skip) for network, side in zip(networks, vectors, strict=True)]
    return [
        context.retriever.top_k(mapped[other][words[other]], mapped[side], RIVALS).indices
        for side, other in ((0, 1), (1, 0))
    ]
