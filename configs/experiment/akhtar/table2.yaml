# @package _global_
# Hindi to Urdu. The paper has skip-gram models and a Hindi-Urdu parallel corpus.
defaults: [/experiment/akhtar/transfer, _self_]
study:
  table: 2
  title: WS-UR-100, with Hindi vectors
  own: ur-SG  # the name of the target's column
  sources:  # the source language's vectors; any that is null is left out
    hi-SG: null
