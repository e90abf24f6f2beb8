# A small discriminator on fewer words: minutes on a CPU.
defaults: [adversarial, _self_]
normalize: [unit, center, unit]
steps: 10000
game_words: 10000
hidden: 256
beta: 0.01
rounds: 30
max_rank: 6000
words: 6000
