"""What a user can say about the swimmers. It imports no torch."""

from pydantic import Field

from unlensed.resources.settings import Settings


class TrackSettings(Settings):
    size_um: float | None = Field(
        None,
        gt=0,
        le=1e4,
        title="Swimmers' size",
        description="How wide a swimmer is; by default it is measured",
    )
    faintest: float = Field(
        0.2,
        ge=0.02,
        le=1,
        title="Faintest swimmer",
        description="The faintest that counts, as a share of a typical swimmer's contrast",
    )
    max_step_um: float | None = Field(
        None,
        gt=0,
        le=1e6,
        title="Longest step",
        description="The furthest that one swims between two frames; by default it is measured",
    )
    max_gap: int = Field(
        3,
        ge=0,
        le=100,
        title="Longest gap",
        description="For how many frames a swimmer may go unseen",
    )
    shortest: int = Field(
        3,
        ge=1,
        le=500,
        title="Shortest track",
        description="In how many frames a swimmer must be seen",
    )
    interval_s: float | None = Field(
        None,
        gt=0,
        le=1e7,
        title="Time between frames",
        description="Between frames, in place of the times that they state",
    )
