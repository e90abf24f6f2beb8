"""fastText's own .bin models, through gensim."""

import struct
from pathlib import Path

from halfway.wordspace.errors import HalfwayError
from halfway.wordspace.formats.contents import Contents

MAGIC = struct.pack("<i", 793712314)


def read_fasttext(path: Path, max_vocab: int | None) -> Contents:
    """Each word's vector as fastText writes it to .vec: the mean of the word and its n-grams."""
    try:
        from gensim.models.fasttext import load_facebook_vectors
    except ImportError:
        raise HalfwayError(
            f"{path} is a fastText model, which needs gensim. Run `pip install gensim` (the "
            "`fasttext` extra), or name the .vec file that comes with the model."
        ) from None
    try:
        model = load_facebook_vectors(str(path.absolute()))
    except Exception as error:  # gensim reports bad files with assertions and much else
        raise HalfwayError(
            f"{path} is a fastText model that is cut short, quantised or supervised ({error!r}). "
            "Download it again, or name its .vec file."
        ) from None
    contents = Contents(model.index_to_key[:max_vocab], model.vectors[:max_vocab])
    if len(contents.words) < len(model):
        contents.note_cut(len(model))
    contents.check_rows(path, lambda row: f"row {row + 1}")
    return contents
