# @package _global_
# English to German. The paper has News Crawl and Wikipedia skip-gram models, and Europarl.
defaults: [/experiment/akhtar/transfer, _self_]
study:
  table: 5
  title: German RG-65, with English vectors
  own: de-SG  # the name of the target's column
  sources:  # the source language's vectors; any that is null is left out
    en-SG: null
    ConceptNet: null
