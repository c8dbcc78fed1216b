"""Numbers as a reader wants them. Rounding never turns "some" into "none", or "most" into "all"."""


def percent(share: float) -> str:
    if share in (0, 1):
        return f"{share:.0%}"
    if share > 0.9995:
        return ">99.9%"
    return f"{share:.1%}" if share >= 0.01 else f"{100 * share:.2g}%"


def amount(value: float) -> str:
    """Three or four significant digits, with no exponent at everyday sizes."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"


def score(value: float, metric: str) -> str:
    return f"{value:.2%}" if metric == "accuracy" else amount(value)
