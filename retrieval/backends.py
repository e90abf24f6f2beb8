"""Choosing a retriever."""

import torch

from halfway.retrieval.retriever import Retriever


def auto_retriever(device: torch.device | str) -> Retriever:
    return Retriever()
