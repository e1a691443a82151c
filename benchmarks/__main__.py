"""`python -m benchmarks [SECTION...]` runs the timing sections, each in a process of its own."""

import subprocess
import sys
import time

SECTIONS = (
    "features",
    "reading",
    "refocus",
    "retrieval",
    "live",
    "phase_accuracy",
    "sources",
    "measuring",
    "tracking",
    "recording",
    "window",
    "gpu",
)

if __name__ == "__main__":
    failed = []
    for section in sys.argv[1:] or SECTIONS:
        print(f"\n## {section}\n", flush=True)
        start = time.perf_counter()
        if subprocess.run([sys.executable, "-m", f"benchmarks.{section}"]).returncode:
            failed.append(section)
        print(f"{section} took {time.perf_counter() - start:.0f} s", file=sys.stderr)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
