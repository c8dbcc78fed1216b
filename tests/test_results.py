"""What all public functions and their results have in common."""

import inspect
import pickle
from xml.etree import ElementTree

import pytest

import fthw


def test_results_print_a_summary_and_show_a_table(digits, digits_mlp):
    x, y = digits[1].x[:20], digits[1].y[:20]
    proof = fthw.certify(digits_mlp, x, y, neurons=2)
    worst = fthw.worst_faults(digits_mlp, x, y, k=1, sites=["neuron"])
    curve = fthw.sweep(digits_mlp, x, y, model="dead-nodes", levels=[0.25], trials=20)
    for result, said, shown in [
        (digits[1], "540 samples of 64 features", "and 24 more"),
        (digits_mlp, "64-32-10", "relu"),
        (proof, f"{proof.share:.2%} of 20", f"{proof.shares[1]:.2%}"),
        (worst, str(worst[0].faults[0]), str(worst[0].failed)),
        (worst[0], f"{worst[0].failed} of 20", "witness"),
        (curve, "at 0.25", f"{curve.score.mean[0]:.2%}"),
        (fthw.noise(digits_mlp, x), "20 samples", "weight word"),
        (fthw.verify(fthw.Design(digits_mlp), x, on="emulator"), "PASS on emulator", "agreement"),
        (fthw.format_noise(draws=1000), "S_b", "excess_kurtosis"),
        (fthw.select_vectors(digits_mlp, x, count=1, sites=["neuron"]), "1 vectors", "1"),
    ]:
        assert said in str(result) == repr(result) and len(repr(result)) < 200
        page = ElementTree.fromstring(f"<div>{result._repr_html_()}</div>")
        assert shown in [cell.text for cell in page.iter("td")]


def test_a_users_names_stay_text_in_a_notebook():
    shown = fthw.Dataset([[1.0]], [0.5], features=("<b>",), targets=("<i>",))._repr_html_()
    assert "&lt;b&gt;" in shown and "&lt;i&gt;" in shown and "<b>" not in shown


@pytest.mark.parametrize("name", sorted(set(fthw.__all__)))
def test_an_unknown_keyword_is_named(name):
    public = getattr(fthw, name)
    assert pickle.loads(pickle.dumps(public)) is public
    if isinstance(public, type) and "__init__" not in vars(public):
        return
    taken = inspect.signature(public).parameters.values()
    if not any(each.kind is each.VAR_KEYWORD for each in taken):
        with pytest.raises(fthw.InputError, match=rf"^{name} has no keyword 'zzz'; it takes .+$"):
            public(zzz=1)


def test_keywords_that_are_passed_on_are_named_too(digits, digits_mlp):
    design, x = fthw.Design(digits_mlp), digits[1].x[:2]
    for function in fthw.run, fthw.verify, fthw.campaign:
        with pytest.raises(fthw.InputError, match="zzz"):
            function(design, x, zzz=1)
    with pytest.raises(TypeError, match="no keyword 'lane'; did you mean 'lanes'"):
        fthw.Design(digits_mlp, lane=2)
