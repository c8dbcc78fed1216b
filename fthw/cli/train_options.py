"""The options that `train` and `compare` share."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from typing import Any

from ..core.activations import ACTIVATIONS
from ..core.errors import InputError
from ..data.loading import load_data
from ..training.catalogue import OBJECTIVES, RECIPES
from ..training.recipe import DEVICES, KINDS
from .data_options import DATA_HELP, add_reading_options, add_task_option
from .options import given

OBJECTIVE_HELP = (
    f"{', '.join([*OBJECTIVES, *RECIPES])}; with settings and combined, "
    "like node-faults:rate=0.1+weight-decay"
)


def add_training_options(parser: ArgumentParser, *, hidden: str) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help=DATA_HELP)
    add("--kind", choices=KINDS, default="mlp", help="the kind of network (default: mlp)")
    add("--hidden", metavar="N,...", help=f"hidden layer sizes (default: {hidden})")
    add("--test", type=float, default=0.3, metavar="SHARE", help="rows held out (default: 0.3)")
    add("--device", choices=DEVICES, default="auto", help="auto takes a GPU for large jobs")
    add("--steps", type=int, metavar="N", help="the most updates (default: the objective's)")
    add("--learning-rate", type=float, metavar="R", help="Adam's (default: the objective's)")
    add = parser.add_argument_group("an MLP").add_argument
    add(
        "--activation",
        choices=ACTIVATIONS,
        help="default: relu; sigmoid for ftl, certified, lane-faults",
    )
    add("--batch", type=int, metavar="N", help="rows per update (default: 128; all for ftl)")
    add("--validation", type=float, metavar="SHARE", help="for early stopping (default: 0.15)")
    add = parser.add_argument_group("an RBF network").add_argument
    add("--centres", metavar="HOW", help="kmeans (default), grid, or a data file with a row each")
    add("--width", type=float, metavar="σ", help="of exp(-|x - c|² / σ) (default: the best found)")
    add("--learn", action="store_const", const=True, help="go on to learn centres and width")
    add("--constant", action=BooleanOptionalAction, help="a constant term (default: yes)")
    add_task_option(parser)
    add_reading_options(parser)


def training_options(args: Namespace) -> dict[str, Any]:
    """The keywords for `train`, but for the objective, the seed and the bits."""
    options = given(args, "kind device activation steps batch learning_rate validation")
    options |= given(args, "centres width learn constant")
    if args.hidden is not None:
        try:
            options["hidden"] = [int(size) for size in args.hidden.split(",")]
        except ValueError:
            raise InputError(f"--hidden takes sizes such as 32,16, not {args.hidden!r}") from None
    if args.centres not in (None, "kmeans", "grid"):
        options["centres"] = load_data(args.centres, target=False).x
    return options
