"""A campaign's harm in words, for the terminal and the report alike."""

from ..core.numbers import amount, percent
from ..design.judge import Judge
from .results import CampaignResult, class_columns


def worst_harm(result: CampaignResult, judge: Judge) -> str:
    """What the worst fault fails, such as "100% of class 'leak' (2.0% of all rows)"."""
    place, labels = result.worst, judge.class_names
    [shares], overall = result.class_shares(slice(place, place + 1)), result.failed[place]
    of_all = f"{percent(overall / result.samples)} of all rows"
    if len(shares) == 1 or overall == result.samples:
        return of_all
    return f"{percent(shares.max())} of class {labels[shares.argmax()]!r} ({of_all})"


def sums_by_class(result: CampaignResult, judge: Judge) -> str:
    labels, sums = judge.class_names, result.failure_sum_by_class
    kinds = [f" ({name.replace('_', ' ')})" for name in class_columns(result.class_sizes)]
    parts = [
        f"{amount(sums[at])} on {labels[at]!r}{kinds[at] if len(sums) == 2 else ''}"
        for at in result.class_sizes.nonzero()[0]
    ]
    return f"failure_sum by class: {', '.join(parts)}"
