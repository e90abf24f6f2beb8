# @package _global_
# Monolingual word similarity.
defaults: [/experiment/doval2018/table1, _self_]
study:
  table: 2
