"""`fthw train`"""

from argparse import ArgumentParser, Namespace

from ..core.saving import require_model_path
from ..core.scores import NO_BETTER_THAN_CONSTANT, scores_of
from ..training.objective import spell
from ..training.trainer import train
from ..training.weight_tables import export_weights, require_free
from .data_options import read_data
from .output import Outcome, require_not_input
from .train_options import OBJECTIVE_HELP, add_training_options, training_options


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", required=True, metavar="MODEL", help="the .fthw file to write")
    add("--objective", default="plain", metavar="NAME", help=f"{OBJECTIVE_HELP} (default: plain)")
    add("--seed", type=int, default=0, metavar="N", help="of the training, not of the split")
    add("--bits", type=int, metavar="N", help="the words that an RBF is fitted for (default: 8)")
    add("--csv", metavar="DIR", help="also write each layer's weights as a CSV file here")
    add_training_options(parser, hidden="32; for certified 64, for ftl 128")


def run(args: Namespace) -> Outcome:
    require_not_input(args, args.output)
    require_model_path(args.output)
    if args.csv:
        require_free(args.csv)
    options = training_options(args) | {"seed": args.seed, "bits": args.bits}
    data = read_data(args)
    kept, held_out = data.split(test=args.test) if args.test else (data, None)
    network = train(kept, objective=args.objective, **options)
    schema, record = network.schema, network.schema.training
    network.save(args.output)
    written = [args.output, *(export_weights(network, args.csv) if args.csv else [])]

    shape = "-".join(map(str, network.sizes))
    steps = f" in {record['steps']:,} steps ({record['stopped']})" if "steps" in record else ""
    lines = [f"{args.data}: {data}.", f"Trained a {shape} {args.kind.upper()}{steps}."]
    lines.append(f"Objective: {'+'.join(spell(*each) for each in record['settings'].items())}")
    if record["outcome"] != "trained":
        lines.append(
            f"FTL-algo {record['outcome']}: the least margin on the training rows is "
            f"{record['least_margin']:.3f}, for an N_tm of {record['n_tm']}."
        )
    facts = {"task": schema.task, "sizes": network.sizes, "model": args.output} | record
    for prefix, words, part in [("train_", "training", kept), ("", "held-out", held_out)]:
        if part is not None:
            scores = scores_of(network, part.x, part.y)
            facts |= scores.facts(prefix) | {f"{prefix}samples": len(part)}
            lines.append(f"On {len(part):,} {words} rows: {scores}.")
            lines += [NO_BETTER_THAN_CONSTANT] * scores.constant
    lines.append(f"Wrote {', '.join(map(str, written))}.")
    return Outcome("\n".join(lines), facts, record["outcome"] != "failed")
