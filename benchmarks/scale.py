"""Files larger than memory, many groups, many levels and Dask. It needs 11 GB of free disk."""

import logging
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import polars_ds
import pyfixest

import fitline
from benchmarks.files import table, with_statsmodels
from benchmarks.harness import columns, duration, python, race, regression, row, seconds, slopes

PEAK = """
import sys, fitline
from benchmarks.harness import peak_megabytes
{work}
print(peak_megabytes())
"""
LEVELS = """
import numpy as np, pandas as pd
from benchmarks.harness import columns, regression
levels = np.random.default_rng(1).integers(0, 2000, 10**6)
data = pd.DataFrame(columns(*regression(10**6, 10)) | {"g": levels})
fitline.ols("y ~ . - g + C(g)", data).se
"""


def peak(work, *arguments):
    return float(python(PEAK.format(work=work), *arguments))


def _large_csv(gigabytes):
    with tempfile.TemporaryDirectory() as folder:
        path, rows = Path(folder, "large.csv"), table(960_000)
        body = rows.write_csv(include_header=False).encode()
        with path.open("wb") as file:
            file.write(",".join(rows.columns).encode() + b"\n")
            while file.tell() < gigabytes * 1e9:
                file.write(body)

        def ours():
            return slopes(fitline.ols("y ~ .", path))

        def parse():
            for _ in pl.scan_csv(path).collect_batches():
                pass

        race(f"a {gigabytes} GB CSV", ours, {"polars, streaming parse only": parse}, 0.6)
        if gigabytes == 1:
            race(
                "the same",
                ours,
                {"pandas and statsmodels": lambda: with_statsmodels(pd.read_csv(path))},
                5,
            )
        used = peak("fitline.ols('y ~ .', sys.argv[1]).summary()", path)
        row("its peak memory, with the summary", f"{used:.0f} MB", target="under 600 MB")


def csv_1gb():
    _large_csv(1)


def csv_10gb():
    _large_csv(10)


def groups():
    frame = pl.DataFrame(
        columns(*regression(10**6, 3)) | {"g": np.random.default_rng(1).integers(0, 10_000, 10**6)}
    )
    names = ("x1", "x2", "x3")

    def ours():
        return fitline.ols("y ~ x1 + x2 + x3", frame, by="g").table().filter(term="x1")["se"]

    def theirs():
        report = polars_ds.lin_reg_report(*names, target="y", add_bias=True).alias("fit")
        found = frame.group_by("g").agg(report).explode("fit").unnest("fit")
        return found.filter(features="x1").sort("g")["std_err"]

    def bare():
        frame.group_by("g").agg(polars_ds.lin_reg(*names, target="y", add_bias=True))

    race("10,000 groups in 1M rows, with standard errors", ours, {"polars-ds": theirs}, 2)
    race("the same", ours, {"polars-ds, coefficients only": bare})


def levels():
    data = pd.DataFrame(
        columns(*regression(10**6, 10)) | {"g": np.random.default_rng(1).integers(0, 2000, 10**6)}
    )
    numbers = " + ".join(data.columns[:10])
    peers = {
        "pyfixest": lambda: pyfixest.feols(f"y ~ {numbers} | g", data, vcov="iid").coef().to_numpy()
    }
    race(
        "1M rows, 10 numbers and 2,000 levels",
        lambda: slopes(fitline.ols(f"y ~ {numbers} + C(g)", data))[:10],
        peers,
        1,
    )
    row("its peak memory", f"{peak(LEVELS):.0f} MB", target="under 1 GB")


AWKWARD = {
    "8,000 responses of 200 rows": "fitline.ols(wide[:, :5], wide[:, 5:])",
    "two-way clusters, 2,000 firm effects": "fitline.ols('y ~ x + C(f)', data, cluster=['f', 't'])",
    "200,000 labels, one of them long": "fitline.ols('y ~ x + g', data)",
}
AWKWARD_DATA = """
import numpy as np
rng, n = np.random.default_rng(0), 200_000
data = {"x": rng.normal(size=n), "y": rng.normal(size=n), "g": ["z" * 10_000, *"ab" * (n // 2)][:n]}
wide = rng.normal(size=(200, 8005))
data |= {"f": rng.integers(0, 2000, n), "t": rng.integers(0, 200, n)}
"""


def awkward_shapes():
    for name, call in AWKWARD.items():
        row(f"peak memory: {name}", f"{peak(AWKWARD_DATA + call):.0f} MB", target="under 1 GB")


def _on_workers(count, folder):
    """The time of a fit, and the bytes of results that came to the client."""
    import cloudpickle
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    options = {
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "silence_logs": 50,
    }
    with LocalCluster(n_workers=count, **options) as cluster, Client(cluster) as client:
        taken, _ = seconds(lambda: fitline.ols("y ~ .", dd.read_parquet(folder)).se)
        gather, received = client.gather, []

        def counting(*arguments, **keywords):
            found = gather(*arguments, **keywords)
            received.append(len(cloudpickle.dumps(found)))
            return found

        client.gather = counting
        fitline.ols("y ~ .", dd.read_parquet(folder))
        return taken, sum(received)


def dask():
    logging.disable(logging.INFO)
    with tempfile.TemporaryDirectory() as long, tempfile.TemporaryDirectory() as short:
        rows = table(2_000_000)
        for number in range(16):
            rows.write_parquet(Path(long, f"{number}.parquet"))
            rows.head(200_000).write_parquet(Path(short, f"{number}.parquet"))
        (one, _), (two, many), (_, few) = (
            _on_workers(1, long),
            _on_workers(2, long),
            _on_workers(2, short),
        )
        verdict = "1.6x" + ("" if one / two >= 1.6 else ", missed")
        row(
            "32M x 10 in Parquet files, 2 Dask workers",
            duration(two),
            f"1 worker {duration(one)}",
            f"{one / two:.2f}x",
            verdict,
        )
        row(
            "results sent to the client",
            f"{many:,} bytes",
            f"a tenth of the rows: {few:,} bytes",
            target="no growth",
        )


CASES = [groups, levels, awkward_shapes, dask, csv_1gb, csv_10gb]
