"""The parts of self-learning: where it starts, and what each stage does."""
