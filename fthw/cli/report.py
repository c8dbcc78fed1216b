"""`fthw report`"""

from argparse import ArgumentParser, Namespace

from ..campaigns.harm import worst_harm
from ..reporting.evidence import Evidence
from ..reporting.page import REPORT_TRIALS, RTL_SECONDS, report, require_report_path
from .options import Options, given
from .output import Outcome, require_not_input
from .study_options import (
    add_limit_options,
    add_rate_options,
    add_seed_option,
    add_study_options,
    data_arguments,
    read_study,
)


def configure(parser: ArgumentParser) -> None:
    add, saved = add_study_options(parser), "a campaign saved by `fthw faults -o`; repeatable"
    add.value("-o --output REPORT.html", str, "the file to write", "report.html")
    add.value("--results FILE", str, saved, action="append")
    add.value("--title TEXT", str, "default: the folder's name")
    add.value("--neurons K", int, "faulty ones to certify", 4)
    add.value("--trials N", int, "for each point of a curve", REPORT_TRIALS)
    add.value("--seconds S", float, "to spend on simulating the RTL; 0 for none", RTL_SECONDS)
    add_seed_option(add)
    add_limit_options(Options(parser, "limits, for the campaign on words and each of --results"))
    add_rate_options(Options(parser, "failure rates"), required=False)


def run(args: Namespace) -> Outcome:
    require_not_input(args, args.output)
    require_report_path(args.output)
    _, data, rows = read_study(args)
    options = given(args, "output results title tolerance task neurons trials seconds seed")
    options |= given(
        args, "max_failure_sum max_silent_sum max_worst upset_rate scrub configuration"
    )
    made = report(
        args.directory, data.x, data.y, data_options=data_arguments(args), rows=rows, **options
    )
    evidence = made.evidence
    result, rates, worst = evidence.campaigns[0], evidence.rates, None
    lines = [
        f"failure_sum {result.failure_sum:,.3f}: {len(result):,} faults on {len(data):,} {rows}."
    ]
    if result.failed.any():
        worst = str(result.faults[result.worst])
        lines.append(f"The worst, {worst}, fails {worst_harm(result, evidence.judge)}.")
    lines += [*([rates.headline()] if rates else []), *_verdict(evidence), f"Wrote {args.output}."]
    facts = {
        "report": made.path,
        "faults": len(result),
        "samples": len(data),
        "rows": rows,
        "failure_sum": result.failure_sum,
        "silent_sum": result.silent_sum,
        "worst": worst,
        "broken_limits": evidence.broken_limits,
        "remedy": [step.line for step in made.remedy.steps],
        "passed": made.passed,
    }
    if rates:
        facts |= {x: getattr(rates, x) for x in ("fit", "silent_fit", "coverage", "mttf_hours")}
    return Outcome("\n".join(lines), facts, made.passed)


def _verdict(evidence: Evidence) -> list[str]:
    rtl = [] if evidence.rtl_agrees else ["the RTL disagrees with the emulator; see the report"]
    if failures := [f"FAIL: {text}." for text in (*rtl, *evidence.broken_limits)]:
        return failures
    if evidence.limits:
        return ["PASS: every limit is kept."]
    return ["No limit was given, so the report neither passes nor fails the design."]
