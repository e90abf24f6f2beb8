# Exact search in PyTorch alone.
_target_: halfway.retrieval.backends.torch_retriever
