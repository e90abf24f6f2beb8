_target_: halfway.mapping.aligners.vecmap.VecMap
normalize: [unit, center, unit]
reweight: 0.5
