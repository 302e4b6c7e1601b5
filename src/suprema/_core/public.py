"""What every public call and class gets: shared text in its docstring, a short signature, and a lasting name."""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import is_dataclass
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np

Documented = TypeVar("Documented")
Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")

# What other libraries call an option: our name for it, and how to convert.
OTHER_WORDS = {
    **dict.fromkeys(["confidence", "confidence_level"], ("alpha", "for 95% confidence pass alpha=0.05")),
    "alternative": ("side", 'for "greater" pass side="lower", and for "less" side="upper"'),
    **dict.fromkeys(["seed", "random_state"], ("rng", "it takes a seed or a Generator")),
    "n_jobs": ("workers", "leave it out to use every core"),
}
MARKER = re.compile(r"(?m)^(?P<indent> *):(?P<kind>shared|fields): (?P<names>.+)$")

SHARED = {
    "alpha": """float, default 0.05
        The largest probability that the answer is wrong: 0.05 gives 95% confidence. At most 0.5.""",
    "side": """{"two-sided", "lower", "upper"}
        Which confidence limits you want. One side alone is tighter; the other is then the end of the support.""",
    "support": """(low, high) or "binary"
        The range that values can take in the whole population, known without looking at the data. It is 0 to 1
        unless you say otherwise. "binary" declares that only 0 and 1 can occur.""",
    "nan_policy": """str, default "raise"
        What to do with missing entries. "omit" skips them, which is valid only if whether an entry is missing
        does not depend on its value.""",
    "nan_policy/means": """{"raise", "omit", "worst-case"}
        What to do with missing entries. "omit" skips them, which is valid only if whether an entry is missing
        does not depend on its value. "worst-case" counts each as whichever end of `support` is less favourable, so
        it is valid for timeouts too. Either way, the means reported are those of the entries observed.""",
    "groups": """array or series, optional
        A label for each row. Rows with one label may depend on each other in any way, like questions on one passage
        or samples of one question; the groups must be independent draws. The mean is still the average of the rows.
        A pandas series is matched to the rows by its index.""",
    "strata": """array or series, optional
        A label for each row, for fixed parts of a benchmark, such as its subjects. The rows must be independent. The
        mean is then the macro-average, in which every stratum counts equally. It cannot be combined with `groups`.""",
    "n_tried": """int, optional
        If the columns were picked after looking at the data: the number that they were picked from, which must have
        been fixed in advance. It may be huge, such as a count of itemsets.""",
    "higher_is_better": """bool
        True for scores, False for losses.""",
    "block_length": """int or "auto", optional
        For the bootstrap: how many consecutive rows may depend on each other. 1 means independent rows, and
        "auto" estimates a length. It is required with an unbounded support.""",
    "rng": """int or numpy.random.Generator, optional
        The seed, or anything else that `numpy.random.default_rng` takes. By default each call draws afresh.""",
    "workers": """int, optional
        How many threads to use; by default one for each core, capped by OMP_NUM_THREADS. The result is the same.""",
    "executor": """concurrent.futures.Executor or dask Client, optional
        Spreads a simulation over processes or machines, with the same result. A table in memory is not sent to it;
        a dask client reduces a dask table where it lies.""",
    "progress": """bool, default False
        Show a progress bar. It needs tqdm.""",
    "method/sequences": """{"mixture", "betting", "empirical-bernstein", "hoeffding"}
        "mixture" holds however the mean drifts. The others need a mean that never changes, and give intervals that
        only shrink. "betting" is about as wide as "mixture"; the last two are quicker and wider.""",
    "population_size": """int, optional
        For rows drawn without replacement from a population of this many. The interval is then for that population's
        mean, and closes on it by the last row. The order must be random: see `shuffled`.""",
    "shuffled": """bool, default False
        With `population_size`: True is your word that the rows come in random order, which the order of a file seldom
        is. Without it, a monitor or race takes only the rows that its `next_rows` hands out.""",
    "rng/order": """int or numpy.random.Generator, optional
        The seed of the order in which `next_rows` hands out rows. By default it is drawn afresh.""",
    "margins": """(n,) array
        For each training row, its label (+1 or -1) times the vote, whose weights sum to 1. A margin lies from -1
        to 1, and is positive where the vote is right.""",
    "vc_dimension": """int
        The most points that the class can label in every possible way. For real-valued functions, that of the
        regions under their graphs.""",
    "log": """bool, default False
        Return the natural logarithm, which does not overflow.""",
    "bound": """float
        The most that one step can add to the martingale. Steps may fall by any amount.""",
    "variance": """float
        An upper bound on the sum of the steps' variances, each given the steps before it.""",
    "form": """{"sharp", "simple"}
        Which `LinearTail.rate` to use. "sharp" is tighter, and "simple" has a closed form.""",
    "ax": """matplotlib.axes.Axes, optional
        Where to draw; by default on a new figure.""",
}

FIELDS = {
    "method": """str
        The method used.""",
    "names": """tuple or None
        The names of the columns, if the table had any.""",
    "n_samples": """int
        The number of rows.""",
    "alpha": """float
        The largest probability that the result is wrong.""",
    "side": """str
        Which confidence limits were asked for.""",
    "higher_is_better": """bool
        As given in the call.""",
    "guarantee": """str
        "finite-sample" for a theorem that holds at any sample size, or "asymptotic" for an approximation.""",
    "notes": """tuple of str
        The assumptions and any cautions, as printed.""",
}


def _expanded(line: re.Match[str]) -> str:
    entries = []
    texts = SHARED if line["kind"] == "shared" else FIELDS
    for name in line["names"].split(", "):
        kind, _, description = texts[name].partition("\n")
        label = name.partition("/")[0]  # "nan_policy/means" is that parameter's text for the verbs that bound means
        entries.append(f"{label} : {kind}\n{textwrap.indent(textwrap.dedent(description), '    ')}")
    return textwrap.indent("\n".join(entries), line["indent"])


def with_shared_parameters(documented: Documented) -> Documented:
    """Replace each line of a docstring that reads like ``:shared: alpha, side`` by the text of those parameters.

    A line like ``:fields: guarantee, notes`` does the same for the attributes of a result.
    """
    if documented.__doc__:  # None under python -OO
        documented.__doc__ = MARKER.sub(_expanded, documented.__doc__)
    return documented


def allows_underflow(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """Underflow is how a tail probability becomes 0, so it is no error, whatever `numpy.errstate` the caller has set.

    NumPy 1's own decorator is not safe from several threads. This also names our word for another library's option.
    """

    @wraps(function)
    def wrapper(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Returned:
        if not OTHER_WORDS.keys().isdisjoint(kwargs):
            _refuse_other_words(function, kwargs)
        with np.errstate(under="ignore"):
            return function(*args, **kwargs)

    return wrapper


def _refuse_other_words(function: Callable[..., object], given: Iterable[str]) -> None:
    parameters = inspect.signature(function).parameters
    for word in given:
        ours, how = OTHER_WORDS.get(word, ("", ""))
        if word not in parameters and ours in parameters:
            name = function.__qualname__.removesuffix(".__init__")
            raise TypeError(f"{name} has no option {word!r}; it is called {ours!r} here, and {how}")


def public(documented: Documented) -> Documented:
    """Make a function or class part of the library's face.

    Its `__module__` becomes the package that users import it from, so that pickles do not depend on the private layout.
    Its signatures lose their annotations, which `help` would spell out at great length; the docstring gives the types.
    """
    face: Any = with_shared_parameters(documented)
    if isinstance(documented, type):
        if "__init__" in vars(face) and not is_dataclass(face):
            face.__init__ = allows_underflow(face.__init__)
        functions = [member for member in vars(face).values() if inspect.isfunction(member)]
    else:
        face = allows_underflow(face)
        functions = [face]
    for function in functions:
        if function.__name__ in ("__init__", "__call__") or not function.__name__.startswith("_"):
            parameters = inspect.signature(function).parameters.values()
            function.__signature__ = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])  # type: ignore[attr-defined]
    package = face.__module__.split(".")[1]
    face.__module__ = f"suprema.{'certify' if package == '_core' else package}"  # the core holds only `Scores`
    return cast("Documented", face)
