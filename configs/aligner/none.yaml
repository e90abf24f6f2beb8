_target_: halfway.mapping.aligners.none.NoAligner
normalize: []
