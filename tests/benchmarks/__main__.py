"""Run with `python -m tests.benchmarks [section ...]`, after `pip install -e ".[bench]"`."""

import argparse
import os
import platform
from importlib.metadata import version

from . import (
    calls,
    expressions,
    growth,
    intervals,
    memory,
    monitoring,
    pages,
    peers,
    running,
    significance,
)

SECTIONS = {
    "peers": peers.main,
    "calls": calls.main,
    "expressions": expressions.main,
    "running": running.main,
    "monitoring": monitoring.main,
    "intervals": intervals.main,
    "growth": growth.growth,
    "sweep": growth.sweep,
    "startup": growth.startup,
    "memory": memory.main,
    "significance": significance.main,
    "pages": pages.main,
}
LIBRARIES = ["polars", "utilsforecast", "scikit-learn", "pandas", "numpy", "polars-ds"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; by default all")
    chosen = parser.parse_args().sections or list(SECTIONS)
    if unknown := set(chosen) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")
    print(f"{os.cpu_count()} cores, Python {platform.python_version()},", end=" ")
    print(", ".join(f"{name} {version(name)}" for name in LIBRARIES))
    for name in chosen:
        print(f"\n## {name}\n", flush=True)
        SECTIONS[name]()
