"""MUSE's unsupervised method (Conneau et al. 2018): the discriminator game, then refinement."""

import math
from collections.abc import Sequence
from typing import Any

from torch import Tensor

from halfway.mapping.aligners.muse import Refinement, check_refinement
from halfway.mapping.alignment import Alignment
from halfway.mapping.context import FitContext
from halfway.mapping.game import BURST, Game, Rules
from halfway.mapping.methods import Aligner, TrainingData
from halfway.mapping.normalization import expand, normalize
from halfway.mapping.rounds import Loop
from halfway.mapping.steps import Linear
from halfway.wordspace.errors import HalfwayError, require_number
from halfway.wordspace.lexicon import Lexicon
from halfway.wordspace.progress import progress
from halfway.wordspace.space import Space

STEPS_BETWEEN_REPORTS = 20 * BURST
LR_DECAY = 0.98
LR_SHRINK = 0.5


class Adversarial(Aligner):
    """Plays `epochs` of `steps` map steps, then refines the epoch with the best criterion.

    The defaults are the paper's. Its rates suit fastText's raw vectors, so the discriminator sees
    each side scaled to their typical length, `input_length`.
    """

    dictionary_use = "never"
    needs_frequency_order = True

    def __init__(
        self,
        *,
        normalize: Sequence[str] = ("center",),
        epochs: int = 5,
        steps: int = 31_250,
        batch_size: int = 32,
        game_words: int = 75_000,
        input_length: float = 4.0,
        hidden: int = 2048,
        input_dropout: float = 0.1,
        smoothing: float = 0.1,
        discriminator_steps: int = 5,
        discriminator_lr: float = 0.1,
        lr: float = 0.1,
        beta: float = 0.001,
        rounds: int = 5,
        max_rank: int = 15_000,
        words: int | None = 30_000,
    ) -> None:
        super().__init__()
        require_number("aligner.epochs", epochs, 0, whole=True)
        require_number("aligner.steps", steps, 1, whole=True)
        require_number("aligner.batch_size", batch_size, 1, whole=True)
        require_number("aligner.game_words", game_words, 1, whole=True)
        require_number("aligner.input_length", input_length, 1e-3, 1e3)
        require_number("aligner.hidden", hidden, 1, whole=True)
        require_number("aligner.input_dropout", input_dropout, 0, 0.99)
        require_number("aligner.smoothing", smoothing, 0, 0.49)
        require_number("aligner.discriminator_steps", discriminator_steps, 1, whole=True)
        require_number("aligner.discriminator_lr", discriminator_lr, 0, 1e9)
        require_number("aligner.lr", lr, 0, 1e9)
        require_number("aligner.beta", beta, 0, 0.5)
        check_refinement(rounds, max_rank, words)
        self.normalize = expand(normalize)
        self.epochs, self.steps, self.lr = epochs, steps, lr
        self.game_words, self.input_length = game_words, input_length
        self.rules = Rules(
            hidden,
            batch_size,
            discriminator_steps,
            discriminator_lr,
            input_dropout,
            smoothing,
            beta,
        )
        self.rounds, self.max_rank, self.words = rounds, max_rank, words

    def enough_pairs(self, dimension: int) -> int:
        return 0

    def fit(self, data: TrainingData, context: FitContext | None = None) -> Alignment:
        context = context or FitContext()
        source_steps, source = normalize(data.source, self.normalize, context.device)
        target_steps, target = normalize(data.target, self.normalize, context.device)
        refinement = Refinement(source, target, context, self.max_rank, self.words, mutual=False)
        loop = Loop(context)
        if "adversarial/map" not in loop.memory:
            sides = self._scaled(source, context), self._scaled(target, context)
            game = Game(*sides, self.rules, self.lr, context.generator)
            loop.memory["adversarial/map"] = self._play(game, refinement, loop.memory, context)
        weight = loop.memory["adversarial/map"]
        if self.rounds:
            pairs, _ = refinement.induce(refinement.maps(weight))
            weight = refinement.run(loop, pairs, self.rounds).maps[0]
        return Alignment(
            {"source": [*source_steps, Linear(weight)], "target": target_steps},
            induced=Lexicon.from_rows(source, target, *refinement.confident(weight)),
            supervision="none",
        )

    def _scaled(self, space: Space, context: FitContext) -> Tensor:
        rows = space.rows(slice(self.game_words), context.device)
        return rows * (self.input_length / rows.norm(dim=1).mean().clamp(min=1e-30))

    def _play(
        self, game: Game, refinement: Refinement, saved: dict[str, Any], context: FitContext
    ) -> Tensor:
        """The map of the best epoch. `saved` is the last checkpoint, if any, and is emptied."""
        done, record, fell = saved.get("progress", (0, None, False))
        best = saved.get("best", game.map.clone())
        if done:
            game.load(saved["game"])
            context.generator.set_state(saved["generator"].cpu())
        saved.clear()
        total = self.epochs * self.steps
        with progress(None, "adversarial", initial=done, total=total, unit="step") as bar:
            while done < total:
                steps = min(STEPS_BETWEEN_REPORTS, self.steps - done % self.steps)
                loss = float(game.play(steps))
                done += steps
                if not math.isfinite(loss + float(game.map.sum())):
                    raise HalfwayError(
                        f"The adversarial game diverged within {done:,} steps. Lower aligner.lr, "
                        "aligner.discriminator_lr or aligner.input_length."
                    )
                context.log(done, stage="adversarial", discriminator_loss=loss)
                if done % self.steps == 0:
                    _, criterion = refinement.induce(refinement.maps(game.map))
                    context.log(done // self.steps, stage="epochs", objective=criterion)
                    game.lr *= LR_DECAY
                    if record is None or criterion > record:
                        record, best = criterion, game.map.clone()
                    else:
                        game.lr *= LR_SHRINK if fell else 1
                        fell = True
                context.checkpoint(
                    {
                        "progress": [done, record, fell],
                        "best": best,
                        "game": [tensor.clone() for tensor in game.state()],
                        # Building the game draws numbers after the context has restored its own.
                        "generator": context.generator.get_state(),
                    }
                )
                bar.update(steps)
        return best
