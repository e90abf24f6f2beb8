"""The stages of a job, shared by the Python API and the experiment: check, fit, score, store."""
