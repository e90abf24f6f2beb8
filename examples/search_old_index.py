"""Search an index of one sentence encoder with the queries of another.

pip install sentence-transformers
python examples/search_old_index.py sentences.txt

The file has one text on each line. The map is fitted on the first half. The second half is the
old index, and its last tenth are the queries.
"""

import argparse
from pathlib import Path

import torch
from sentence_transformers import SentenceTransformer

import halfway

K = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("texts", type=Path)
    parser.add_argument("--old", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--new", default="intfloat/e5-small-v2")
    arguments = parser.parse_args()

    lines = arguments.texts.read_text("utf-8-sig").splitlines()
    texts = list(dict.fromkeys(filter(None, map(str.strip, lines))))
    old, new = (
        SentenceTransformer(name).encode(texts, convert_to_tensor=True, normalize_embeddings=True)
        for name in (arguments.old, arguments.new)
    )
    half, asked = len(texts) // 2, len(texts) // 20
    # No normalisation and no refiner, so the old side has no steps and the index stays as it is.
    method = {"name": "least_squares", "normalize": []}
    run = halfway.align(new[:half], old[:half], aligner=method, refiner="none")

    def search(queries: torch.Tensor) -> torch.Tensor:
        return halfway.Retriever().top_k(queries, old[half:-asked], K).indices

    wanted, found = search(old[-asked:]), search(run.alignment(new[-asked:], "source"))
    hits = (wanted[:, :, None] == found[:, None]).any(2).float()
    print(f"Mapped queries find {hits.mean():.1%} of the old model's own top {K},")
    print(f"and its best hit is among their top {K} for {hits[:, 0].mean():.1%} of the queries.")


if __name__ == "__main__":
    main()
