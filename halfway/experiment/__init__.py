"""Load, align, refine, evaluate, save."""
