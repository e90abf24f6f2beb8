"""The one loop behind self-learning, MUSE's refinement and the contrastive rounds."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from torch import Tensor

from halfway.mapping.context import FitContext
from halfway.mapping.induction import Pairs
from halfway.wordspace.progress import progress

Maps = tuple[Tensor, Tensor]  # the source's and the target's: matrices, or a network's weights


class Round(NamedTuple):
    """Maps, the pairs induced with them, and how good they look: higher is better."""

    maps: Maps
    pairs: Pairs
    objective: float


class Loop:
    """Solve, induce, stop; logged and checkpointed. Make one for a fit, and `run` each stage.

    After an interruption the fit simply runs again: finished stages return their results at once,
    and the open one goes on. So draw random numbers only in `solve` and `induce`, or after the
    last stage. Whatever else those two carry from round to round belongs in `memory`.
    """

    def __init__(self, context: FitContext) -> None:
        self.context = context
        self.memory: dict[str, Any] = {
            name: value.to(context.device) if isinstance(value, Tensor) else value
            for name, value in (context.restore() or {}).items()
        }

    def run(
        self,
        stage: str,
        pairs: Pairs,
        solve: Callable[[Pairs], Maps],
        induce: Callable[[Maps], tuple[Pairs, float]],
        *,
        rounds: int,
        patience: float = math.inf,
        tolerance: float = 1e-6,
        keep_best: bool = False,
    ) -> Round:
        """The last round, or the best. `stage` names the curve, and is unique within a fit.

        It stops early after `patience` rounds in which the objective has not gained `tolerance`.
        """
        done, stale, record = self.memory.get(f"{stage}/progress", (0, 0, None))
        if done:
            pairs = self._recall(f"{stage}/last").pairs
        with progress(None, stage, initial=done, unit="round") as bar:
            while done < rounds and stale < patience:
                maps = solve(pairs)
                pairs, objective = induce(maps)
                self.context.log(done, stage=stage, objective=objective, pairs=pairs.size)
                done, stale = done + 1, stale + 1
                self._remember(f"{stage}/last", Round(maps, pairs, objective))
                if record is None or objective >= record + tolerance:
                    stale, record = 0, objective
                    if keep_best:
                        self._remember(f"{stage}/best", Round(maps, pairs, objective))
                self.memory[f"{stage}/progress"] = [done, stale, record]
                self.context.checkpoint(dict(self.memory))
                bar.update()
        return self._recall(f"{stage}/best" if keep_best else f"{stage}/last")

    def rounds_done(self, stage: str) -> int:
        return self.memory.get(f"{stage}/progress", [0])[0]

    def _remember(self, name: str, result: Round) -> None:
        values = (*result.maps, *result.pairs, result.objective)
        self.memory.update({f"{name}/{index}": value for index, value in enumerate(values)})

    def _recall(self, name: str) -> Round:
        source_map, target_map, *pairs, objective = (self.memory[f"{name}/{i}"] for i in range(6))
        return Round((source_map, target_map), Pairs(*pairs), objective)
