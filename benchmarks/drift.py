"""How quiet the default method is on healthy data, and what it catches: `python -m benchmarks.drift`."""

import argparse
import csv
import os
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.drift_streams import FAULTS, WINDOW, Stream, rows_of
from benchmarks.report import progress, table
from rulestream.io.items import ReadOptions
from rulestream.profiles.drift.detector import DriftDetector, DriftOptions
from rulestream.profiles.drift.report import deviations
from rulestream.profiles.sources.files import FileSource
from rulestream.profiles.statistics.profiler import Profiler


def learned(stream):
    return DriftDetector(Profiler(rows_of(stream.window())).reference(), DriftOptions())


def flagged(detector, rows):
    return deviations(detector.compare(detector.profiler(rows).profile())[1])


def false_alarms(seed, windows):
    """The windows with a deviation, and what deviated in them."""
    stream, alarms, causes = Stream(seed), 0, Counter()
    detector = learned(stream)
    for _ in range(windows):
        found = flagged(detector, rows_of(stream.window()))
        alarms += bool(found)
        causes.update(f"{field} {check.statistic}" for field, checks in found.items() for check in checks)
    return alarms, causes


def missed_faults(seed):
    """Puts each fault into each field that it suits, for two windows. Gives (fault, field) of those not caught."""
    stream, random = Stream(seed), np.random.default_rng([seed, 1])
    detector = learned(stream)
    windows = [stream.window() for _ in range(8)]
    for name, (fields, fault) in FAULTS.items():
        for field in fields:
            stddev = _stddev([value for window in windows for value in window[field]])
            faulty = (rows_of({field: fault(window[field], stddev, random)}) for window in windows[-2:])
            if not any(field in flagged(detector, rows) for rows in faulty):
                yield name, field


def _stddev(values):
    return float(np.std(values)) if isinstance(values[0], int | float) else 0.0


def labelled_anomalies(file, anomalies, method, batch):
    """Anomaly windows after the reference that an alarm overlaps, and the alarms among batches outside them."""
    source = FileSource(file, ReadOptions(), {}, progress)
    rows = source.rows(source.tables([])[0])
    head = list(islice(rows, WINDOW))
    detector = DriftDetector(Profiler(head).reference(), DriftOptions(method))
    later = [(start, end) for start, end in anomalies if end > str(head[-1]["timestamp"])]
    caught, outside = set(), []
    while len(records := list(islice(rows, batch))) == batch or (records and method != "published"):
        first, last = str(records[0]["timestamp"]), str(records[-1]["timestamp"])
        overlapped = {(start, end) for start, end in later if start <= last and first <= end}
        is_alarm = "value" in flagged(detector, records)
        caught |= overlapped if is_alarm else set()
        outside += [] if overlapped else [is_alarm]
    return f"{len(caught)} of {len(later)}", f"{sum(outside)} of {len(outside)}"


def report_healthy(seeds, windows):
    rows = []
    for seed in seeds:
        progress(f"unchanged stream, seed {seed}")
        alarms, causes = false_alarms(seed, windows)
        rows.append([seed, f"{alarms} of {windows:,}", ", ".join(f"{what} ({n})" for what, n in causes.most_common())])
    table("An unchanged stream of 20 fields", ["Seed", "Windows with a deviation", "Field and statistic"], rows)


def report_faults(seeds):
    progress("faults")
    missed = Counter(each for seed in seeds for each in missed_faults(seed))
    rows = []
    for name, (fields, _) in FAULTS.items():
        trials, own = len(fields) * len(seeds), {field: n for (fault, field), n in missed.items() if fault == name}
        where = ", ".join(f"{field} ({n} of {len(seeds)})" for field, n in own.items())
        rows.append([name, trials, f"{1 - sum(own.values()) / trials:.1%}", where])
    table("Faults", ["Fault", "Trials", "Caught within two windows", "Missed in"], rows)


def report_real_streams(folder):
    with (folder / "anomaly_windows.csv").open() as file:
        labels = list(csv.DictReader(file))
    rows = []
    for name in dict.fromkeys(label["file"] for label in labels):
        anomalies = [(label["start"], label["end"]) for label in labels if label["file"] == name]
        for batch in (1000, 100):
            results = [labelled_anomalies(folder / name, anomalies, each, batch) for each in ("sampling", "published")]
            rows.append([Path(name).stem, batch, *results[0], *results[1]])
    header = ["Stream", "Batch", "sampling: caught", "alarms outside", "published: caught", "alarms outside"]
    table("Labelled anomalies of the Numenta Anomaly Benchmark", header, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1000, help="the first seed")
    parser.add_argument("--streams", type=int, default=2, help="unchanged streams, each with its own reference")
    parser.add_argument("--windows", type=int, default=1000, help="of each unchanged stream")
    parser.add_argument("--trials", type=int, default=20, help="of each fault in each field")
    options = parser.parse_args()
    report_healthy(range(options.seed, options.seed + options.streams), options.windows)
    report_faults(range(options.seed, options.seed + options.trials))
    if data := os.environ.get("RULESTREAM_TEST_DATA"):
        report_real_streams(Path(data, "nab"))
    else:
        progress("for the real streams, name the folder that holds nab/ in RULESTREAM_TEST_DATA")


if __name__ == "__main__":
    main()
