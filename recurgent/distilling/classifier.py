"""A linear classifier over the words and the groups of letters in a text. It is only arrays."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

#: A longer text is never answered locally, since what decides it may lie anywhere.
TEXT_LIMIT = 100_000
#: Words and groups of letters are each hashed to so many columns, so no word is kept as text.
COLUMNS = 2**19

_AT_ONCE = 2000


def counts_of(texts: Sequence[str]) -> Any:
    """How often each feature occurs in each text, damped."""
    usual = {"n_features": COLUMNS, "alternate_sign": False, "norm": None, "dtype": np.float32}
    words = HashingVectorizer(ngram_range=(1, 2), token_pattern=r"\w+", **usual)
    letters = HashingVectorizer(analyzer="char_wb", ngram_range=(2, 5), **usual)
    shown = [
        text.encode(errors="replace").decode() if len(text) <= TEXT_LIMIT else "" for text in texts
    ]
    counts = sparse.hstack([words.transform(shown), letters.transform(shown)], format="csr")
    counts.data = 1 + np.log(counts.data)
    return counts


def rarity_in(counts: Any) -> Any:
    """The inverse document frequency of each feature."""
    documents = np.bincount(counts.indices, minlength=2 * COLUMNS)
    return (1 + np.log((1 + counts.shape[0]) / (1 + documents))).astype(np.float32)


def features_of(counts: Any, rarity: Any) -> Any:
    """Features that were never seen count towards the length, which makes a strange text unsure."""
    weighted = counts.copy()
    weighted.data *= rarity[weighted.indices]
    return normalize(weighted, copy=False)


@dataclass(frozen=True)
class Classifier:
    """A trained classifier, which scores each label by the features of a text."""

    #: Each label, as the JSON of the judge's answer.
    labels: list[str]
    rarity: Any
    #: The features that it has seen, and for each a weight for every label.
    columns: Any
    weights: Any

    @classmethod
    def fit(cls, features: Any, labels: Sequence[str], rarity: Any) -> Classifier:
        """Train one on these rows, which must have at least two different labels."""
        columns = np.unique(features.indices)
        names, numbers = np.unique(np.array(labels, dtype=object), return_inverse=True)
        # With no intercept, a text that has nothing known in it is equally far from all labels.
        model = LinearSVC(fit_intercept=False, random_state=0)
        with warnings.catch_warnings(action="ignore"):  # A poor fit shows in the check anyway.
            weights = model.fit(features[:, columns], numbers).coef_.T
        weights = np.hstack([-weights, weights]) if len(names) == 2 else weights
        return cls([*names], rarity, columns, np.ascontiguousarray(weights, np.float32))

    def guess(self, features: Any) -> tuple[list[str], Any]:
        """For each row, the best label, and by how much it leads the next."""
        places = np.searchsorted(self.columns, features.indices).clip(0, len(self.columns) - 1)
        values = features.data * (self.columns[places] == features.indices)
        shape = features.shape[0], len(self.columns)
        scores = sparse.csr_matrix((values, places, features.indptr), shape) @ self.weights
        second, best = np.partition(scores, -2, axis=1)[:, -2:].T
        return [self.labels[at] for at in scores.argmax(axis=1)], best - second

    def guess_texts(self, texts: Sequence[str]) -> tuple[list[str], Any]:
        labels, leads = [], [np.empty(0, np.float32)]
        for start in range(0, len(texts), _AT_ONCE):
            counts = counts_of(texts[start : start + _AT_ONCE])
            some, their_leads = self.guess(features_of(counts, self.rarity))
            labels += some
            leads.append(their_leads)
        return labels, np.concatenate(leads)
