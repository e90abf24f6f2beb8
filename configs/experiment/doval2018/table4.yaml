# @package _global_
# Cross-lingual hypernym discovery.
defaults: [/experiment/doval2018/table1, _self_]
study:
  table: 4
  languages: [es, it]
