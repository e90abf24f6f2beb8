# @package _global_
# The most accurate recipe that we have. It may improve between releases.
defaults:
  - override /aligner: contrastive
aligner:
  words: 80000
  mined_words: 80000
  mined_share: 0.5
data:
  validation: 0.1  # chooses the refinement, and the weight of spelling
eval:
  scoring: [cosine, csls, csls_spelling]
