"""`fthw reliability`"""

from argparse import ArgumentParser, Namespace

from ..campaigns.running import BITSTREAM_SAMPLES
from ..core.cache import cache_folder
from ..studies.rates import time_in_words
from ..studies.reliability import (
    PAIRS,
    UPSETS,
    Reliability,
    between,
    reliability,
    require_fmeda_path,
)
from .options import Options, given
from .output import Outcome, require_not_input, table, wrote
from .study_options import (
    add_rate_options,
    add_seed_option,
    add_study_options,
    add_worker_options,
    read_study,
)


def configure(parser: ArgumentParser) -> None:
    add = add_study_options(parser)
    add_rate_options(add, required=True)
    add.value("-o --output FMEDA.csv", str, "a file for the rates by block")
    add.value("--results FILE", str, "this bitstream's campaign, saved by `fthw faults -o`")
    add.value("--upsets N", int, "one-cycle flip-flop upsets to try", UPSETS)
    add.value("--pairs N", int, "pairs of upsets to try on a protected design", PAIRS)
    add_seed_option(add)
    add_worker_options(Options(parser, "long campaigns"))


def run(args: Namespace) -> Outcome:
    require_not_input(args, args.output)
    if args.output:
        require_fmeda_path(args.output)
    if args.configuration and args.samples is None:
        args.samples = BITSTREAM_SAMPLES
    args.checkpoints = args.checkpoints or cache_folder("checkpoints")
    network, data, rows = read_study(args)
    options = "upset_rate scrub configuration results upsets pairs tolerance task seed"
    found = reliability(
        args.directory, data.x, data.y, **given(args, f"{options} workers scheduler checkpoints")
    )
    if args.output:
        found.save(args.output)
    figures = ("fit", "silent_fit", "coverage", "safe_fraction", "mttf_hours", "assumptions")
    facts = {name: getattr(found, name) for name in figures} | {
        "upset_rate_per_hour": found.upset_rate,
        "scrub_hours": found.scrub_hours,
        "samples": len(data),
        "rows": rows,
        "fmeda": found.table().to_dicts(),
        "by_scrub": found.by_scrub().to_dicts(),
        "pairs": found.pairs and found.pairs._asdict(),
    }
    notes = "\n".join([*found.assumptions, *wrote(args.output)])
    parts = [found.headline(), _rates(found), _scrubs(found), notes]
    return Outcome("\n\n".join(parts), facts).with_saturation(network, data.x)


def _rates(found: Reliability) -> str:
    return table(
        {"part": row["part"], "block": row["block"], "bits": row["bits"]}
        | {
            f"{kind} FIT": between((row[f"{kind}_fit_low"], row[f"{kind}_fit_high"]))
            for kind in ("safe", "detected", "undetected")
        }
        for row in found.table("part", "block").to_dicts()
    )


def _scrubs(found: Reliability) -> str:
    rows = [
        (time_in_words(hours), between((least, most), "{:.2g}".format), between((short, long)))
        for hours, least, most, short, long in found.by_scrub().rows()
    ]
    return table(rows, ["scrub", "share of answers wrong", "mean hours to failure"])
