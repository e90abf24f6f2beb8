# @package _global_
# Bilingual dictionary induction.
defaults: [/experiment/doval2018/protocol, _self_]
study:
  runs:
    muse:
      overrides: [aligner=muse, refiner=closed_form, refiner.pairs=train]
      aligned: MUSE
      final: MUSE+Meemi
