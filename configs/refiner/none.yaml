_target_: halfway.mapping.refiners.none.NoRefiner
