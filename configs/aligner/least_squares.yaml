_target_: halfway.mapping.aligners.least_squares.LeastSquares
normalize: [unit, center]  # [] leaves the target space exactly as it is
