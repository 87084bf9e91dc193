"""Measure the report of a very large scan: python -m benchmarks.report_size

It needs the test extra and Chromium. The store is synthetic, drawn from the windows of a run on test_data/.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import rvsel
from tests.support.browser import launch_chromium, open_page
from tests.support.report_runs import make_demo_run, make_tiled_run

_REPEAT_COUNT = 3
_BROWSER_START_SECONDS = 3
_MAX_MEGABYTES = 10
_MAX_BUILD_SECONDS = 30
_MAX_LOAD_SECONDS = 3


def _measure_build_seconds(prefix: Path) -> float:
    start_time = time.perf_counter()
    subprocess.run([sys.executable, "-m", "rvsel", "report", prefix, "--quiet"], check=True)
    return time.perf_counter() - start_time


def _measure_load_seconds(report_path: Path) -> float:
    """Return the time from the start of navigation until every figure is drawn, in a browser with empty caches."""
    with launch_chromium() as browser:
        time.sleep(_BROWSER_START_SECONDS)
        with open_page(browser, report_path) as page:
            return page.evaluate("performance.now()") / 1000


def _measure_median(measure_seconds: Callable[[Path], float], path: Path) -> float:
    return statistics.median(measure_seconds(path) for _ in range(_REPEAT_COUNT))


def main() -> int:
    """Print the measurements as a Markdown table. Return 1 if any reaches its limit."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--regions", type=int, default=1_000_000, help="number of windows, rounded down to thousands")
    region_count = parser.parse_args().regions
    with tempfile.TemporaryDirectory() as directory:
        demo_prefix = make_demo_run(
            Path(directory) / "windows", rvsel.Forward(max_resamples=100, finemap="region"), window=50, step=5
        )
        prefix = make_tiled_run(demo_prefix, Path(directory) / "large", region_count)
        build_seconds = _measure_median(_measure_build_seconds, prefix)
        report_path = prefix.with_suffix(".html")
        measurements = [
            ("Size, MB", report_path.stat().st_size / 1e6, _MAX_MEGABYTES),
            ("Building, s", build_seconds, _MAX_BUILD_SECONDS),
            ("Opening, s", _measure_median(_measure_load_seconds, report_path), _MAX_LOAD_SECONDS),
        ]
    print(f"| {region_count:,} windows | Measured | Limit |\n| --- | --- | --- |")
    for label, value, limit in measurements:
        print(f"| {label} | {value:.1f} | {limit} |")
    return int(any(value >= limit for _, value, limit in measurements))


if __name__ == "__main__":
    sys.exit(main())
