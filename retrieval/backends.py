"""Choosing a retriever. Each of these is the `_target_` of a config, and is given the device."""

import logging

import torch

from halfway.retrieval.faiss_flat import FaissRetriever
from halfway.retrieval.retriever import Retriever
from halfway.wordspace.errors import HalfwayError

# Making and freeing an index stalls the GPU, and self-learning makes thousands of small searches.
WORTH_AN_INDEX = 1 << 27


def auto_retriever(device: torch.device | str) -> Retriever:
    """FAISS on a GPU that it can use. On a CPU torch is faster, and on macOS the two clash."""
    if torch.device(device).type == "cuda":
        try:
            return FaissRetriever(device=device, fewest_scores=WORTH_AN_INDEX)
        except HalfwayError as error:
            logging.getLogger("halfway").info("Searching with torch. %s", error)
    return Retriever()


def torch_retriever(device: torch.device | str) -> Retriever:
    """It follows its inputs to any device."""
    return Retriever()
