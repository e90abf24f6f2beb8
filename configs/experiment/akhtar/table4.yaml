# @package _global_
# English to French. The paper has News Crawl and Wikipedia skip-gram models, and Europarl.
defaults: [/experiment/akhtar/transfer, _self_]
study:
  table: 4
  title: French RG-65, with English vectors
  own: fr-SG  # the name of the target's column
  sources:  # the source language's vectors; any that is null is left out
    en-SG: null
    ConceptNet: null
