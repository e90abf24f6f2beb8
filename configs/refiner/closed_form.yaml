_target_: halfway.mapping.refiners.closed_form.Meemi
pairs: null  # train, induced or both; null takes what the aligner used or induced
