# @package _global_
# Importing missing words, scored on the MSR analogies.
defaults: [/experiment/akhtar/table6, _self_]
study:
  table: 7
