# @package _global_
# The variants that section 3.2 of the paper tried, with no figures, and set aside.
# study.table chooses the task.
defaults: [/experiment/doval2018/protocol, _self_]
study:
  runs:
    mlp:
      overrides: [aligner=procrustes, refiner=sgd, refiner.model=mlp]
      final: MLP
    identity_penalty:
      overrides: [aligner=procrustes, refiner=closed_form, refiner.ridge=1]
      final: Identity penalty
    unaligned:
      overrides: [aligner=none, "aligner.normalize=[unit,center]", refiner=closed_form]
      final: No alignment
