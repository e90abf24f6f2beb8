_target_: halfway.mapping.aligners.procrustes.Procrustes
normalize: [unit, center]  # any list of unit, center and iterative
