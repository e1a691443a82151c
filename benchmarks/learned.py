"""The network with the true optics, beside the published one and the iterative solver."""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks import samples
from benchmarks.timing import in_alternation
from unlensed.reconstruction import reconstruct
from unlensed.reconstruction.networks.card import Architecture, Card, read_card, shipped
from unlensed.reconstruction.networks.weights import build, write_tensors

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        architecture, published = Architecture(network="istaholo-published"), Path(folder, "w")
        card = Card(architecture=architecture, coverage=read_card(shipped("istaholo")).coverage)
        write_tensors(published, build(architecture).state_dict(), card)  # untrained is as fast
        print("| Frame | `istaholo` | Published network | `compressive` |\n|---|---|---|---|")
        for side in (128, 256, 512, 1024):
            run = partial(reconstruct, samples.holograms((side, side), sample="usaf"))
            ours, *others = in_alternation(
                3,
                partial(run, "istaholo"),
                partial(run, "istaholo", weights=published),
                partial(run, "compressive"),
            )
            cells = (f"{each * 1e3:.0f} ms, {each / ours:.1f}×" for each in others)
            print(f"| {side}² | {ours * 1e3:.0f} ms | {' | '.join(cells)} |", flush=True)
