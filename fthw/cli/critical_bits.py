"""What `fthw faults` adds for a campaign on a bitstream."""

from typing import Any

from ..campaigns.configuration.critical import critical_bits, span
from ..campaigns.results import CampaignResult
from .output import Outcome, table


def describe_bits(result: CampaignResult, list_path: str | None) -> Outcome:
    found = critical_bits(result)
    if list_path:
        found.save(list_path)
    groups = {
        "parts": found.by("part"),
        "blocks": found.by("part", "block"),
        "classes": found.by("memory", "site", memory=None),
    }
    listed = {name: [*map(_ranges, rows.to_dicts())] for name, rows in groups.items()}
    tables = [
        table(
            {key: span(x) if isinstance(x, tuple) else x for key, x in row.items()} for row in rows
        )
        for rows in listed.values()
    ]
    figures = ("bits", "simulated", "not_simulated", "undocumented", "critical", "silent")
    facts = {name: getattr(found, name) for name in figures} | listed
    return Outcome("\n\n".join([found.headline(), *filter(None, tables)]), facts)


def _ranges(row: dict[str, Any]) -> dict[str, Any]:
    ends = {
        name: (row.pop(f"{name}_low"), row.pop(f"{name}_high")) for name in ("critical", "silent")
    }
    return row | ends
