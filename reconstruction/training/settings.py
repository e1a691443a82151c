"""What users choose about data sets and training. Imports without torch."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from unlensed.reconstruction.networks.metadata import MAX_STAGES, NetworkName
from unlensed.resources.settings import Settings

SimulatedSet = Literal["digits-amplitude", "text-amplitude", "digits-phase", "text-phase"]


class TrainSettings(Settings):
    network: NetworkName | None = Field(
        None, description="By default that of the start, or else istaholo; the priors are for FZA"
    )
    start: Path | None = Field(
        None, description="Weights to fine-tune; `shipped` for the program's own"
    )
    steps: int = Field(1000, ge=1, le=10_000_000, description="Batches to learn from")
    batch: int = Field(4, ge=1, le=1024, description="Samples in a step")
    labels: bool = Field(True, description="Without them, the holograms' own physics teaches")
    stages: int | None = Field(
        None, ge=1, le=MAX_STAGES, description="K of an ISTAHolo-Net; by default 4"
    )
    channels: Literal[3, 6] | None = Field(None, description="Of a prior; by default 3")
    learning_rate: float | None = Field(
        None, gt=0, le=1, description="At its peak; by default 0.003, and a tenth to fine-tune"
    )
    optimiser: Literal["muon", "adam"] = Field(
        "muon", description="muon needs fewer steps; adam is the published choice"
    )
    precision: Literal["auto", "mixed", "full"] = Field(
        "auto", description="auto is mixed (bfloat16) where the processor has it"
    )
    seed: int = Field(0, ge=0, lt=2**32, description="The same seed gives the same weights")


class PatchSettings(Settings):
    labels: Literal["auto", "multi-height", "compressive", "none"] = Field(
        "auto", description="auto is multi-height for stacks, and none for single frames"
    )
    patches: int = Field(600, ge=2, le=20_000, description="The most to keep")
    side: int = Field(128, ge=32, le=512, multiple_of=16, description="Of a patch, in pixels")
    seed: int = Field(0, ge=0, lt=2**32, description="Picks the patches and the split")
