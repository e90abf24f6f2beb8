# @package _global_
# Cross-lingual word similarity, and figure 1.
defaults: [/experiment/doval2018/table1, _self_]
study:
  table: 3
  languages: [es, it, de]
