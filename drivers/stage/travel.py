"""What a controller adds to the user's limits: its own travel, and its own moves past a target."""

from unlensed.drivers.stage.limits import Limits, MoveRefused
from unlensed.drivers.stage.protocol import StageInfo


def check_target(
    z_um: float, limits: Limits, info: StageInfo, *, offset_um: float, homed: bool
) -> None:
    """`offset_um` is the z at which the controller reads zero."""
    for beyond_um in (-info.overshoot_um, info.overshoot_um):
        limits.check(z_um + beyond_um, "the controller's own backlash move to z")
    if info.travel_um and (info.soft_limits or homed):
        low_um, high_um = (round(end_um + offset_um, 6) for end_um in info.travel_um)
        if not low_um <= z_um <= high_um:
            advice = "" if homed else "; home it, or switch its soft limits off"
            raise MoveRefused(
                f"z = {z_um:g} µm is beyond the controller's own travel, "
                f"{low_um:g} to {high_um:g} µm{advice}"
            )


def check_limits_suit_homing(limits: Limits, info: StageInfo) -> None:
    """Limits that were counted from another zero would guard nothing afterwards."""
    if info.travel_um and info.home_z_um is None:
        low_um, high_um = info.travel_um
        for end_um in (limits.min_um, limits.max_um):
            if end_um is not None and not low_um <= end_um <= high_um:
                raise MoveRefused(
                    f"once homed, the controller counts z from {low_um:g} to {high_um:g} µm, "
                    f"which leaves out the limit at {end_um:g} µm; set the stage's home_z to "
                    "the z at which homing ends"
                )
