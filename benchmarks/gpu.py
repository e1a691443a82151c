"""The GPU's figures. Needs neither Qt nor a driver's package. Another device may be named."""

import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import torch
from torch.nn import functional

from benchmarks import peers, samples
from benchmarks.timing import DISTANCE_UM, in_alternation
from unlensed.reconstruction import Refocuser, reconstruct
from unlensed.reconstruction.core.compute import choose_device, describe_device

FULL, DISPLAY_BINNING = (3456, 4608), 4


def main(device: torch.device, full: tuple[int, int] = FULL) -> None:
    def show(what: str, target: str, work: Callable[[], object], rounds: int = 5) -> None:
        def finished() -> None:
            work()
            if device.type == "cuda":
                torch.cuda.synchronize(device)

        print(
            f"| {what} | {in_alternation(rounds, finished)[0] * 1e3:.1f} ms | {target} |",
            flush=True,
        )

    stack = samples.holograms(full, 6)
    run = partial(reconstruct, device=str(device))
    refocuser = Refocuser(full, **dict(stack.optics), distance_um=DISTANCE_UM, device=device)
    frame = torch.from_numpy(stack.frames[0])
    frame = frame.pin_memory() if device.type == "cuda" else frame

    def to_display() -> object:
        amplitude = torch.hypot(*refocuser.planes(frame.to(device, non_blocking=True)))
        return functional.avg_pool2d(amplitude[None], DISPLAY_BINNING).cpu()

    print(f"{describe_device(device)}\n\n| | Time | Aim on an H100 |\n|---|---|---|")
    show("ASM, pinned frame to display", "3 ms", to_display, 25)
    if find_spec("cupy") and find_spec("pyholoscope"):
        import pyholoscope

        peer = peers.pyholoscope_holo(cuda=True)
        show(
            "PyHoloscope with CuPy",
            "twice ours",
            lambda: pyholoscope.amp(peer.process(stack.frames[0])),
            25,
        )
    show("Six heights, full frame", "500 ms", partial(run, stack, "multi-height"), 2)
    region = samples.holograms((512, 512), 6)
    show("Six heights, 512², `--upsample 2`", "", partial(run, region, upsample=2), 2)
    show("`istaholo`, 128²", "1 ms", partial(run, samples.holograms((128, 128)), "istaholo"), 25)
    show("`istaholo`, full frame", "200 ms", partial(run, stack.only(0), "istaholo"), 2)
    show("`mldm-i`, 256² × 3", "300 ms", partial(run, samples.shadows()[0], "mldm-i"), 2)


if __name__ == "__main__":
    if len(sys.argv) > 1 or torch.cuda.is_available():
        main(choose_device(*sys.argv[1:]))
    else:
        print("There is no CUDA GPU, so nothing was measured.")
