"""`python -m benchmarks [PART...]`. docs/performance.md has the method and the figures."""

import argparse
import platform

import psutil

from benchmarks import in_process
from benchmarks.formats import both_formats
from benchmarks.kafka.arena import arena_for
from benchmarks.kafka.contenders import CONTENDERS, HEAP
from benchmarks.kafka.latency import latency
from benchmarks.kafka.throughput import throughput
from tests.support.java import has_java

_IN_PROCESS = {
    "engines": in_process.engines,
    "bytes": in_process.bytes_to_bytes,
    "formats": in_process.formats,
    "zen": in_process.rules_alone,
    "scaling": in_process.scaling,
    "dirty": in_process.dirty,
    "debezium": in_process.debezium,
}
_ON_KAFKA = ("throughput", "latency")
_PARTS = (*_IN_PROCESS, *_ON_KAFKA)
_SETS = {"quick": tuple(_IN_PROCESS), "all": _PARTS}


def main():
    options = _options()
    print(f"Python {platform.python_version()} on {platform.platform()}, {psutil.cpu_count()} cores")
    for name, part in _IN_PROCESS.items():
        if name in options.parts:
            part()
    if options.parts.intersection(_ON_KAFKA):
        _on_kafka(options)


def _on_kafka(options):
    with arena_for(options) as arena, both_formats() as both:
        formats = [form for form in both if form.name in options.formats]
        if "throughput" in options.parts:
            for form in formats:
                throughput(arena, form, options)
        if "latency" in options.parts:
            latency(arena, formats, options)


def _options():
    parser = argparse.ArgumentParser("python -m benchmarks", formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    add("parts", nargs="*", default=["all"], help=f"any of {', '.join(_PARTS)}; quick is all that need no Java")
    add("--records", type=_count, default=1_000_000, help="measured in each turn of throughput")
    add("--rounds", type=_count, default=3, help="turns that each contender takes")
    add("--seconds", type=_count, default=15, help="measured for latency")
    add("--formats", nargs="+", choices=["json", "avro"], default=["json", "avro"], help="on Kafka")
    add("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS), help="for throughput")
    add("--heap", default=HEAP, help="of the Kafka Streams application")
    add("--kafka", metavar="HOST:PORT", help="a scratch broker to use, in place of starting one")
    options = parser.parse_args()
    if unknown := set(options.parts) - {*_PARTS, *_SETS}:
        parser.error(f"there is no part {min(unknown)}; the parts are {', '.join([*_PARTS, *_SETS])}")
    options.parts = {part for name in options.parts for part in _SETS.get(name, [name])}
    if options.parts.intersection(_ON_KAFKA) and not has_java():
        parser.error("throughput and latency need a JDK and Maven; without them, ask for `quick`")
    return options


def _count(text):
    if not text.replace("_", "").isdigit() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number above 0")
    return int(text)


if __name__ == "__main__":
    main()
