"""Figures as people read them."""

import json
import math


def figure(number: float) -> str:
    """Four significant digits, but every digit before the point."""
    if not number or not 1e-5 <= abs(number) < 1e16:
        return f"{number:.4g}"
    text = f"{number:,.{max(0, 3 - math.floor(math.log10(abs(number))))}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def percent(share: float) -> str:
    """What is not none or all never rounds to it."""
    if 0 < share < 0.001:
        return "under 0.1%"
    return f"{min(share, 0.999) * 100 if share < 1 else 100:.1f}".removesuffix(".0") + "%"


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("ch") else "s")
