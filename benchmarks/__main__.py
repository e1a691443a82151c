"""`python -m benchmarks [SECTION...]` runs the timing sections, each in a process of its own."""

import subprocess
import sys

SECTIONS = (
    "features",
    "reading",
    "refocus",
    "retrieval",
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
        if subprocess.run([sys.executable, "-m", f"benchmarks.{section}"]).returncode:
            failed.append(section)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
