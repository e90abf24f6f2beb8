"""Choosing the weight of spelling for a run that holds out no pairs."""

import logging
import warnings

from halfway.mapping.context import FitContext
from halfway.mapping.methods import Aligner, Refiner, TrainingData
from halfway.pipeline.fitting import Problem, Workspace, fit
from halfway.pipeline.scoring import Rules, SharedSpace, make_exams
from halfway.wordspace.errors import HalfwayWarning

HELD_OUT = 0.1
ENOUGH_HELD_OUT = 20

log = logging.getLogger("halfway")


def spelling_weight_by_trial(
    problem: Problem, aligner: Aligner, refiner: Refiner, context: FitContext
) -> float | None:
    """By a second fit, so that asking for one scoring changes no other. None with too few pairs."""
    rest, exams = {}, []
    for side, data in problem.data.items():
        if data.train is None:
            return None
        usable = data.train.select(data.pairs(context.device).kept)
        kept, held = usable.split(HELD_OUT, context.seed)
        if len(held) < ENOUGH_HELD_OUT:
            return None
        rest[side] = TrainingData(data.source, data.target, kept)
        exams += make_exams(held, problem.first, side, problem.spaces, Rules())
    log.info(
        "Fitting once more, without a tenth of the pairs, to choose the spelling weight on them. "
        "data.validation or eval.spelling_weight saves this."
    )
    with warnings.catch_warnings(action="ignore", category=HalfwayWarning):
        alignment = fit(Problem(rest, problem.first), aligner, refiner, Workspace(context))
    return SharedSpace(alignment, problem.spaces, context).spelling_weight(exams)
