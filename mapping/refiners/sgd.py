"""Meemi by gradient descent, with the variants that Doval et al. (2018) mention."""

import logging
from typing import Any

from halfway.mapping.alignment import Alignment
from halfway.mapping.context import FitContext
from halfway.mapping.methods import Refiner, TrainingData
from halfway.mapping.refiners.closed_form import MAX_RIDGE, moving_sides
from halfway.mapping.refiners.descent import Correction, Descent
from halfway.mapping.refiners.pairs import (
    PAIRS,
    AlignedPairs,
    choose_pairs,
    supervision_after,
    without_words_of,
)
from halfway.wordspace.errors import HalfwayError, require_choice, require_number
from halfway.wordspace.lexicon import Lexicon
from halfway.wordspace.progress import progress

logger = logging.getLogger("halfway")

HELD_OUT_FRACTION = 0.1


class SGDMeemi(Refiner):
    """Trains a linear map or an MLP for each side, from the identity to where the pairs meet.

    It stops when the loss on `data.validation` has not fallen for `patience` epochs, and keeps the
    best epoch. Without validation pairs it holds some out to find that epoch, and then trains for
    as long on all the pairs. `ridge` is the penalty of `Meemi`, on the same scale.
    """

    def __init__(
        self,
        *,
        pairs: str | None = None,
        target_weight: float = 0.5,
        model: str = "linear",
        hidden: int = 256,
        ridge: float = 0.0,
        lr: float = 0.5,
        batch_size: int = 1024,
        epochs: int = 50,
        patience: int = 8,
    ) -> None:
        super().__init__()
        require_choice("refiner.pairs", pairs, PAIRS)
        require_number("refiner.target_weight", target_weight, 0, 1)
        require_choice("refiner.model", model, ("linear", "mlp"))
        require_number("refiner.ridge", ridge, 0, MAX_RIDGE)
        require_number("refiner.lr", lr, 1e-12)
        counts = {
            "hidden": hidden,
            "batch_size": batch_size,
            "epochs": epochs,
            "patience": patience,
        }
        for name, count in counts.items():
            require_number(f"refiner.{name}", count, 1, whole=True)
        self.pairs = pairs
        self.target_weight = target_weight
        self.model = model
        self.hidden = hidden
        self.ridge = ridge
        self.lr = lr
        self.batch_size = batch_size
        self.epochs = epochs
        self.patience = patience

    def fit(
        self, alignment: Alignment, data: TrainingData, context: FitContext | None = None
    ) -> Alignment:
        context = context or FitContext()
        supervision = supervision_after(self.pairs, alignment)
        lexicon = choose_pairs(self.pairs, alignment, data)
        known = lexicon.select(data.pairs(context.device, lexicon).kept)
        validation = data.validation if supervision == "dictionary" else None
        if validation is None:
            train, held_out = known.split(HELD_OUT_FRACTION, context.seed)
        else:
            train, held_out = without_words_of(validation, known, data), validation
        if not len(train) or not len(held_out):
            raise HalfwayError(
                f"{lexicon.name} has too few usable pairs ({len(known)}) for refiner=sgd, which "
                "trains on some and stops on others. Give more, or use refiner=auto."
            )

        def aligned(pairs: Lexicon) -> AlignedPairs:
            return AlignedPairs.of(pairs, alignment, data, context.device)

        saved = context.restore() or {}
        if "epochs" not in saved:
            descent = self._descent(aligned(train), saved, context)
            self._stop_early(descent, aligned(held_out), saved.get("best"), context)
            saved = {"epochs": descent.epoch}
        if validation is None:
            descent = self._descent(aligned(known), saved, context)
            self._train_for(saved["epochs"], descent, context)
        steps = {side: [correction.step()] for side, correction in descent.corrections.items()}
        refined = alignment.then(steps if descent.epoch else {}).to(context.device)
        refined.supervision = supervision
        return refined

    def _descent(self, pairs: AlignedPairs, saved: dict[str, Any], context: FitContext) -> Descent:
        hidden = self.hidden if self.model == "mlp" else 0
        draws = context.generator.get_state()
        corrections = {
            side: Correction(rows, hidden, self.ridge, context.generator)
            for side, rows in moving_sides(pairs, self.target_weight).items()
        }
        descent = Descent(
            corrections,
            pairs,
            target_weight=self.target_weight,
            ridge=self.ridge,
            lr=self.lr,
            batch_size=self.batch_size,
        )
        if "state" in saved:
            descent.load(saved["state"])
            context.generator.set_state(draws)  # the interrupted fit drew its first weights earlier
        return descent

    def _stop_early(
        self,
        descent: Descent,
        held_out: AlignedPairs,
        best: dict[str, Any] | None,
        context: FitContext,
    ) -> None:
        """Leave `descent` at its best epoch."""
        problems = descent.problems(held_out)
        best = best or {"loss": descent.loss(problems), "state": descent.state()}
        for _ in progress(range(descent.epoch, self.epochs), "Refining", unit="epoch"):
            if descent.epoch - best["state"]["epoch"] >= self.patience:
                break
            loss, held_out_loss = descent.run_epoch(context.generator), descent.loss(problems)
            context.log(descent.epoch, stage="sgd", loss=loss, held_out_loss=held_out_loss)
            state = descent.state()
            if held_out_loss < best["loss"]:
                best = {"loss": held_out_loss, "state": state}
            context.checkpoint({"state": state, "best": best})
        descent.load(best["state"])
        if descent.epoch:
            logger.info("refiner=sgd: the held-out loss was lowest after epoch %d.", descent.epoch)
        else:
            context.warn(
                "refiner=sgd never lowered the held-out loss, so the alignment is left as it is. "
                f"Try a refiner.lr below {self.lr:g}, or more pairs."
            )

    def _train_for(self, epochs: int, descent: Descent, context: FitContext) -> None:
        for _ in progress(range(descent.epoch, epochs), "Refining on all pairs", unit="epoch"):
            loss = descent.run_epoch(context.generator)
            context.log(descent.epoch, stage="sgd, all pairs", loss=loss)
            context.checkpoint({"state": descent.state(), "epochs": epochs})
