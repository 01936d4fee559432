"""How alike two problems are, on a scale that does not depend on what else is stored."""

from __future__ import annotations

from ...errors import ProviderError
from ...notices import notice_once
from ...search import choices, words
from ...search.overlap import overlap, stems

#: Below this, two problems count as unrelated.
SIMILAR = 0.3

_READ, _EMBEDDED = 10_000, 1000


def similarities(wanted: str, texts: list[str]) -> list[float]:
    """From 0 to 1: by shared words, or by meaning where there is a model and that is higher."""
    ours, *others = (stems(text, _READ).keys() for text in (wanted, *texts))
    scores = [overlap(ours, theirs) for theirs in others]
    if texts and choices.embeds():
        try:
            scores = [*map(max, scores, _cosines(wanted, texts))]
        except ProviderError as error:
            notice_once(f"{error} Comparing by words alone.")
    return [round(min(score, 1), 3) for score in scores]


def same_domain(wanted: str, other: str) -> bool:
    """An empty domain goes with any."""
    return len({wanted.strip().casefold(), other.strip().casefold()} - {""}) < 2


def _cosines(wanted: str, texts: list[str]) -> list[float]:
    model = choices.embedder()
    from ...search.cache import embedded

    query, *cut = (words.storable(text[:_EMBEDDED]) for text in (wanted, *texts))
    [ours], size = embedded(model, [query], are_queries=True), model.batch_size
    batches = (cut[start : start + size] for start in range(0, len(cut), size))
    return [cosine for batch in batches for cosine in (embedded(model, batch) @ ours).tolist()]
