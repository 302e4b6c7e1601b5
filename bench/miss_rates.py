"""Print the bootstrap's miss rates and widths. Arguments are .npz files of 0/1 `values`, resampled by row."""

import sys
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

import suprema as sp

RUNS = 1000
RETURNS = {"support": (-np.inf, np.inf), "block_length": 1}
rng = np.random.default_rng(0)


def ar1():
    return lfilter([1], [1, -0.5], rng.normal(size=(1050, 25)), axis=0)[50:]


def rare_losses():
    """Small steady gains, which a loss on one day in 500 takes back exactly."""
    return rng.normal(0.001, 0.001, (250, 25)) - 0.5 * (rng.random((250, 25)) < 0.002)


def cases():
    for path in sys.argv[1:]:
        table = np.load(path)["values"]
        for n in 100, 1000:
            yield (
                f"{Path(path).stem}, n = {n:,}",
                lambda t=table, n=n: t[rng.integers(len(t), size=n)],
                table.mean(0),
                {},
            )
    yield "Rare events: rate 0.01, 300 x 200", lambda: rng.random((300, 200)) < 0.01, 0.01, {}
    yield "Rare events: rate 0.002, 200 x 50", lambda: rng.random((200, 50)) < 0.002, 0.002, {}
    yield "Student t(4), 250 x 25", lambda: rng.standard_t(4, (250, 25)), 0, RETURNS
    yield "AR(1) 0.5, 1,000 x 25, blocks of 40", ar1, 0, RETURNS | {"block_length": 40}
    yield 'AR(1) 0.5, 1,000 x 25, "auto"', ar1, 0, RETURNS | {"block_length": "auto"}
    for n in 250, 1000:
        yield f"Skewness -2, {n:,} x 25", lambda n=n: 1 - rng.exponential(size=(n, 25)), 0, RETURNS
    yield "Rare large losses: rate 0.002, 250 x 25", rare_losses, 0, RETURNS


def main():
    print("| Data | Misses, two-sided | Misses, lower | Misses, `compare` | Width | Default's width |")
    print("|---|--:|--:|--:|--:|--:|")
    for label, draw, truth, options in cases():
        rows = []
        for _ in range(RUNS):
            values = draw()
            both, one = (
                sp.simultaneous_bounds(values, method="bootstrap", side=side, rng=rng, **options)
                for side in ("two-sided", "lower")
            )
            gaps, true_gaps = (
                sp.compare(values, values[:, 0], method="bootstrap", prespecified=True, rng=rng, **options),
                truth - np.ravel(truth)[0],
            )
            misses = [
                ((b.lower > t) | (b.upper < t)).any() for b, t in ((both, truth), (one, truth), (gaps, true_gaps))
            ]
            default = both if options else sp.simultaneous_bounds(values)
            rows.append([*misses, *(np.median(b.upper - b.lower) for b in (both, default))])
        *rates, width, default_width = np.mean(rows, 0)
        cells = [label, *(f"{x:.3f}" for x in (*rates, width)), "none" if options else f"{default_width:.3f}"]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
