_target_: cca.CCA
keep: 1.0  # the share of directions to keep, most correlated first
ridge: 0.001
