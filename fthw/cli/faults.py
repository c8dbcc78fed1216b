"""`fthw faults`"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from typing import Any

from ..campaigns.harm import sums_by_class, worst_harm
from ..campaigns.limits import Limits
from ..campaigns.results import CampaignResult, Confirmation, class_columns, group_keys
from ..campaigns.running import BITSTREAM_SAMPLES, REPLAY_SECONDS, Execution, open_injector
from ..core.balance import is_uneven
from ..core.cache import cache_folder
from ..core.errors import InputError, require_integer
from ..core.schema import Label
from ..design.judge import Judge
from .design_options import TARGET_OPTIONS, add_target_options, add_weights_option
from .options import Options, given, names
from .output import Outcome, require_not_input, table, wrote
from .study_options import (
    add_limit_options,
    add_seed_option,
    add_sites_option,
    add_study_options,
    add_worker_options,
    read_study,
)

Rows = list[dict[str, Any]]


def configure(parser: ArgumentParser) -> None:
    add_target_options(add := add_study_options(parser), "emulator", faults=False)
    add_weights_option(add)
    add = Options(parser, "which faults")
    add_sites_option(add, "; on gates, kinds of block; on a bitstream, classes of bit")
    add.value("--kinds A,B,...", names, "of sa0, sa1 and flip (default: sa0,sa1)")
    add.value("--upsets N", int, "on gates or a bitstream, also try N one-cycle flip-flop upsets")
    add.value("--margin M", float, "sample until failure_sum is known to this share")
    add_seed_option(add)

    add = Options(parser, "the result")
    add.value("-o --output RESULTS", str, "a .csv or .parquet file for the whole table")
    add.value("--top N", int, "worst faults to print", 10)
    add.value("--by A,B,...", names, "also sum by layer, lane, bit...; repeatable", action="append")
    add.value("--critical-bits FILE.csv", str, "on a bitstream, list those bits for a scrubber")
    add_limit_options(add)
    add.value("--replay S", float, "seconds to spend on confirming faults in RTL", REPLAY_SECONDS)
    add.add("--no-replay", dest="replay", action="store_const", const=0, help="confirm nothing")

    add_worker_options(Options(parser, "long campaigns"))


def run(args: Namespace) -> Outcome:
    limits = Limits(args.max_failure_sum, args.max_silent_sum, args.max_worst)
    _check(args, limits)
    if args.on == "bitstream" and args.samples is None:
        args.samples = BITSTREAM_SAMPLES
    args.checkpoints = args.checkpoints or cache_folder("checkpoints")
    plan = Execution(**given(args, "margin seed replay workers scheduler checkpoints output"))
    network, data, rows = read_study(args)
    options = given(args, f"sites kinds upsets tolerance task replay seed weights {TARGET_OPTIONS}")
    injector = open_injector(args.directory, data.x, data.y, **options)
    for by in args.by or ():
        group_keys(injector, by)
    result = plan.run(injector)
    return _outcome(result, injector.judge, rows, limits, args).with_saturation(network, data.x)


def _outcome(
    result: CampaignResult, judge: Judge, rows: str, limits: Limits, args: Namespace
) -> Outcome:
    ranked = result.table(result.ranking(max(args.top, 1))).to_dicts()
    by_site = result.summary("site").to_dicts()
    summaries = {",".join(by): result.summary(*by).to_dicts() for by in args.by or ()}
    outcomes = {name: sum(row[name] for row in by_site) for name in result.outcomes}
    broken, confirmation = limits.broken(result, judge), result.confirmation
    passed = not broken and (confirmation is None or confirmation.passed)

    chip = Outcome("", {})
    if args.on == "bitstream":
        from .critical_bits import describe_bits  # the chip's model is slow to load

        chip = describe_bits(result, args.critical_bits)
    parts = [
        _headline(result, judge, rows),
        chip.text or _summary_table(result, by_site),
        *(_summary_table(result, groups) for groups in summaries.values()),
        _ranked_table(result, ranked[: args.top]),
        "\n".join(
            [
                *([_confirmed(confirmation)] if confirmation else []),
                result.leaves_out,
                *wrote(args.output, args.critical_bits),
                *(f"FAIL: {limit}." for limit in broken),
            ]
        ),
    ]
    facts = {
        "target": result.target,
        "faults": len(result),
        "population": result.sampling.population if result.sampling else len(result),
        "samples": result.samples,
        "rows": rows,
        "failure_sum": result.failure_sum,
        "silent_sum": result.silent_sum,
        "interval": result.interval,
        "failure_sum_by_class": _by_class(result, judge),
        **_detector_sums(result),
        "upset_failures": result.upset_failures,
        "metric": result.metric,
        "clean_score": result.clean_score,
        "worst": ranked[0],
        "ranked": ranked[: args.top],
        "outcomes": outcomes,
        "by": {"site": by_site} | summaries,
        "confirmation": confirmation
        and asdict(confirmation) | {"confirmed": confirmation.confirmed},
        "leaves_out": result.leaves_out,
        "broken_limits": broken,
        "passed": passed,
    }
    return Outcome("\n\n".join(filter(None, parts)), facts | chip.facts, passed)


def _check(args: Namespace, limits: Limits) -> None:
    require_integer("--top", args.top, 0)
    require_not_input(args, args.output, args.critical_bits)
    if args.margin is not None:
        limits.require_every_fault()
    if args.critical_bits:
        from ..campaigns.configuration.critical import require_list_path

        if args.on != "bitstream" or args.margin is not None or args.sites:
            raise InputError("--critical-bits needs --on bitstream, with no --margin or --sites")
        require_list_path(args.critical_bits)


def _by_class(result: CampaignResult, judge: Judge) -> dict[Label, float]:
    return dict(zip(judge.class_names, result.failure_sum_by_class, strict=False))


def _detector_sums(result: CampaignResult) -> dict[str, float]:
    sums = zip(class_columns(result.class_sizes), result.failure_sum_by_class, strict=False)
    return dict(sums) if len(result.class_sizes) == 2 else {}


def _headline(result: CampaignResult, judge: Judge, rows: str) -> str:
    faults, total = f"{len(result):,}", f"failure_sum {result.failure_sum:,.3f}"
    if result.sampling:
        faults += f" of {result.sampling.population:,}"
        total += " (95% interval {:,.3f} to {:,.3f})".format(*result.interval)
    text = f"{total}: {faults} faults on {result.samples:,} {rows}, on {result.target}.\n"
    if result.failed.any():
        worst = "The worst of those tried" if result.sampling else "The worst fault"
        text += f"{worst}, {result.faults[result.worst]}, fails {worst_harm(result, judge)}."
    else:
        text += "No fault tried fails any of them."
    if "silent" in result.signals:
        text += f"\nsilent_sum {result.silent_sum:,.3f}: the part that the hardware does not flag."
    if is_uneven(judge.classes) or len(result.class_sizes) == 2:
        text += f"\n{sums_by_class(result, judge)}."
    if result.upset_failures is not None:
        text += (
            f"\nApart from that sum, an upset fails {result.upset_failures:.3g} rows on average."
        )
    if judge.scores_without_faults:
        text += f"\nWith no fault: {judge.scores_without_faults}."
    return text


def _summary_table(result: CampaignResult, groups: Rows) -> str:
    def cell(name: str, value: Any) -> Any:
        if name == "worst_share":
            return f"{value:.1%}"
        return f"{value:,.3f}" if name.endswith("_sum") else value

    hidden = {"worst_failed", "silent_sum"} - {f"{name}_sum" for name in result.signals}
    shown = [name for name in groups[0] if name not in hidden] if groups else []
    return _table([{name: cell(name, row[name]) for name in shown} for row in groups])


def _ranked_table(result: CampaignResult, ranked: Rows) -> str:
    signals = [name for name in ("flagged", "silent") if name in result.signals]
    shown = ("fault", "outcome", "failed", *_detector_sums(result), "changed")
    return _table(
        [
            {name: row[name] for name in (*shown, *result.mishaps, *signals)}
            | ({} if row["score"] is None else {result.metric: f"{row['score']:.4g}"})
            | {"witness": row["witness"] if row["witness"] >= 0 else "-"}
            for row in ranked
        ]
    )


def _table(rows: Rows) -> str:
    # The outcomes' names break over two lines, which keeps the table narrow.
    headers = [name.replace("_share", " fails").replace(" ", "\n") for name in next(iter(rows), ())]
    return table([row.values() for row in rows], headers)


def _confirmed(check: Confirmation) -> str:
    where = f"in RTL on {check.target}" + (", in a twin with a fault port" if check.twin else "")
    if not check.passed:
        return (
            f"FAIL: {check.disagreements:,} of {check.checked:,} faults disagree {where}. "
            f"The first: {check.first_disagreement}."
        )
    if check.whole:
        return f"All {check.checked:,} rows, found {where}, equal the emulator's."
    return (
        f"Confirmed {check.confirmed:,} faults {where}, each on its witness: "
        f"the {check.worst:,} worst and {check.checked - check.worst:,} at random."
    )
