"""Figures go to standard output as Markdown, and progress to standard error."""

import sys
from statistics import median


def progress(text):
    print(text, file=sys.stderr, flush=True)


def table(title, header, rows):
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n### {title}\n", *(f"| {' | '.join(map(str, line))} |" for line in lines), sep="\n", flush=True)


def spread(values, form=",.0f"):
    """The median, with the least and the greatest if there are several."""
    middle = f"{median(values):{form}}"
    return f"{middle} ({min(values):{form}} to {max(values):{form}})" if len(values) > 1 else middle
