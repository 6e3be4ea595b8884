"""Numbers of bytes, written as Kubernetes writes them."""

import math
import re

MIB, GIB, TIB = 1 << 20, 1 << 30, 1 << 40
_QUANTITY = re.compile(r"([0-9]+(?:\.[0-9]+)?) ?(?:([kmgtp])(i?))?b?", re.IGNORECASE)


def parse_size(text: str) -> int:
    """Raises ValueError unless it is like `80Gi`, `80G` or `80 GB`."""
    if not (match := _QUANTITY.fullmatch(text.strip())):
        raise ValueError(text)
    number, prefix, is_binary = match.groups()
    power = "kmgtp".index(prefix.lower()) + 1 if prefix else 0
    return int(float(number) * (1024 if is_binary else 1000) ** power)


def shown_size(size: float) -> str:
    """Rounded up, so that it will do as a manifest's value."""
    unit, name = (TIB, "Ti") if size > 1000 * GIB else (GIB, "Gi") if size > 1000 * MIB else (MIB, "Mi")
    places = 10 if size < 100 * unit and unit != MIB else 1
    return f"{math.ceil(size / unit * places) / places:g}{name}"
