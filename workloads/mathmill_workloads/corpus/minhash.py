"""MinHash with one permutation, whose cost does not grow with the number of hashes."""

import numpy as np
import xxhash

from mathmill.api.kinds.corpus import Deduplication
from mathmill_workloads.corpus.grams import Hashes, Spans, grams_of, mixed

_NONE = np.iinfo(np.uint64).max


def band_keys(text: str, settings: Deduplication) -> Hashes:
    """Pages that share any of these are near-duplicates."""
    signature = signature_of(shingles_of(text, settings.shingle), settings.bands * settings.rows)
    places = np.arange(len(signature), dtype=np.uint64)
    keys: Hashes = mixed(signature + places).reshape(settings.bands, -1).sum(axis=1, dtype=np.uint64)
    return keys


def shingles_of(text: str, width: int) -> Hashes:
    if len(hashes := grams_of(text).hashes) == 0:
        return np.array([xxhash.xxh3_64_intdigest(text.encode())], np.uint64)
    return Spans(hashes).windows(min(width, len(hashes)))


def signature_of(shingles: Hashes, length: int) -> Hashes:
    """Each entry of two signatures agrees with a probability of their sets' Jaccard similarity."""
    signature = np.full(length, _NONE, np.uint64)
    np.minimum.at(signature, ((shingles & 0xFFFFFFFF) * length >> 32).astype(np.intp), shingles)
    # An empty bin takes the least shingle under an order of its own, as in plain MinHash.
    if len(empty := np.flatnonzero(signature == _NONE)):
        distinct = np.unique(shingles)
        orders = mixed(distinct + mixed(empty.astype(np.uint64) + 1)[:, None])
        signature[empty] = distinct[orders.argmin(axis=1)]
    return signature
