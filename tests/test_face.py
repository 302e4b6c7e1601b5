"""What a user meets first: signatures, other libraries' words, truth values and the names in pickles."""

import ast
import doctest
import inspect
import pickle
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from stored.write import results, results_since_0_2
from test_docstrings import CLASSES, FUNCTIONS, PUBLIC

import suprema as sp

SCORES = pd.DataFrame(np.arange(60)[:, None] < [50, 40, 38], columns=["a", "b", "c"])
INPUTS = (sp.certify.Scores, sp.martingales.TracedProcess)  # calls return these, for other calls to take
ANSWERS = {name: value for name, value in (results() | results_since_0_2()).items() if not isinstance(value, INPUTS)}


@pytest.mark.parametrize("name", FUNCTIONS + CLASSES)
def test_a_signature_fits_on_four_lines(name):
    assert len(str(inspect.signature(PUBLIC[name]))) <= 4 * 80


@pytest.mark.parametrize("name", FUNCTIONS + CLASSES)
def test_a_pickle_names_the_public_package(name):
    assert PUBLIC[name].__module__.count(".") <= 1
    assert "._" not in PUBLIC[name].__module__
    assert pickle.loads(pickle.dumps(PUBLIC[name])) is PUBLIC[name]


@pytest.mark.parametrize("name", FUNCTIONS + CLASSES)
def test_the_examples_run(name):
    """Collection by module passes over an object whose `__module__` is not the file that defines it."""
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for example in doctest.DocTestFinder().find(PUBLIC[name], module=False, globs={}):
        runner.run(example)
    plt.close("all")
    assert runner.tries > 0
    assert runner.failures == 0


@pytest.mark.parametrize("name", ANSWERS)
def test_a_result_has_no_truth_value_and_its_advice_works(name):
    with pytest.raises(TypeError, match="neither true nor false") as refusal:
        bool(ANSWERS[name])
    advice = str(refusal.value).partition("as in ")[2]
    assert eval(advice, {"np": np, "result": ANSWERS[name], "i": 0, "j": 1}) in (True, False)


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda: sp.mean_interval(SCORES, confidence=0.95), "called 'alpha' here.*alpha=0.05"),
        (lambda: sp.MeanMonitor(confidence_level=0.95), "MeanMonitor has no option 'confidence_level'"),
        (lambda: sp.compare(SCORES, "a", alternative="greater"), 'for "greater" pass side="lower"'),
        (lambda: sp.compare(SCORES, "a", side="greater"), "pass side='lower'"),
        (lambda: sp.quantile_interval(SCORES, 0.5, side="less"), "pass side='upper'"),
        (lambda: sp.rademacher(SCORES, random_state=0), "called 'rng'"),
        (lambda: sp.quantile_interval(SCORES, 0.5, seed=0), "unexpected keyword argument 'seed'"),
        (lambda: sp.best_set(SCORES, higher_is_better=True, n_tried=9), "unexpected keyword argument 'n_tried'"),
    ],
)
def test_another_librarys_word_is_answered_with_ours(call, advice):
    with pytest.raises((TypeError, ValueError), match=advice):
        call()


@pytest.mark.parametrize(
    ("options", "method"),
    [({}, "gaffke"), ({"strata": np.arange(60) % 2}, "auto"), ({"method": "bootstrap", "rng": 0}, "bootstrap")],
)
def test_the_method_reported_can_be_asked_for(options, method):
    for call in (
        lambda **more: sp.compare(SCORES, "a", **more),
        lambda **more: sp.compare(SCORES, 0.5, **more),
        lambda **more: sp.best_set(SCORES, higher_is_better=True, **more),
        lambda **more: sp.leaderboard(SCORES, higher_is_better=True, **more),
    ):
        assert call(**options).method == method
        assert repr(call(**options | {"method": method})) == repr(call(**options))


def test_a_copy_of_a_column_says_why_it_costs_more():
    own, copied = sp.compare(SCORES, SCORES["b"]), sp.compare(SCORES, SCORES["b"].copy())
    assert copied.pvalues[0] == 2 * own.pvalues[0]  # 6 pairs of 4 models, against 3 pairs of 3
    assert any(note.startswith("Column b has the baseline's values") for note in copied.notes)
    for other in own, sp.compare(SCORES, SCORES["b"].to_numpy()[::-1]):  # the second has only the mean of b
        assert not any("baseline's values" in note for note in other.notes)


def test_the_fields_that_other_results_have():
    best = sp.winner(SCORES, higher_is_better=True)
    assert best.to_frame().to_dict("index") == {
        "a": {"mean": 50 / 60, "lower": best.lower, "upper": best.upper, "regret": best.regret}
    }
    assert sp.best_set(SCORES, higher_is_better=True).n_samples == 60
    assert sp.confidence_sequence(SCORES, side="lower").side == "lower"
    for name in "ABMonitor", "MeanMonitor", "QuantileMonitor", "Race":
        assert getattr(sp, name) is getattr(sp.certify, name)


@pytest.mark.parametrize("package", [sp, sp.certify])
def test_type_checkers_see_every_name_that_loads_on_first_use(package):
    tree = ast.parse(inspect.getsource(package))
    block = next(node for node in tree.body if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING")
    imported = {alias.name for statement in block.body for alias in statement.names}
    defined = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}
    assert set(package.__all__) - imported - defined == set()
    assert all(hasattr(package, name) for name in imported)


def test_one_call_loads_no_other_feature():
    code = "import sys, suprema; suprema.mean_interval([0.5] * 99); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "suprema.certify._means.mean_interval" in loaded
    assert not {"scipy", "suprema.complexity", "suprema.martingales", "suprema.certify._streams"} & set(loaded)
