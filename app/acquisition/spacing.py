"""The heights that measure features of a given size."""

import math

import numpy as np
from pydantic import Field

from unlensed.app.bench.bench import Bench
from unlensed.app.runs.plan import Plan
from unlensed.reconstruction.optics import Optics
from unlensed.resources.settings import Settings


class Features(Settings):
    feature_size_um: float | None = Field(
        None, gt=0, le=1e4, description="The widest feature, to spread the heights for"
    )


def proposed_offsets_um(plan: Plan, optics: Optics, feature_size_um: float) -> list[float]:
    """From the plan's first height, in whole steps of it.

    The last measures the widest phase. The gaps grow in proportion, so that near heights still
    hold the fine detail and each size of feature has a pair that measures it.
    """
    if plan.burst or plan.z_um or plan.heights < 2:
        raise ValueError("a feature size spreads two or more heights; it takes no list or burst")
    last = math.ceil(optics.span_for_um(feature_size_um) / plan.step_um)
    spread = np.geomspace(max(last, 1), 1, plan.heights - 1)[::-1].round()
    steps = np.maximum([0, *spread], np.arange(plan.heights))
    offsets_um: list[float] = (steps * plan.step_um).round(6).tolist()
    return offsets_um


def spread_for(plan: Plan, bench: Bench, feature_size_um: float) -> Plan:
    """The plan with the proposed heights listed. Nothing moves until it is recorded."""
    if not bench.stage or not bench.profile.setup.has_heights:
        raise ValueError("a feature size sets the heights of holograms, so it needs a stage")
    offsets_um = proposed_offsets_um(plan, bench.profile.optics, feature_size_um)
    first_um = bench.stage.state.z_um if plan.start_um is None else plan.start_um
    z_um = [round(first_um + bench.stage.limits.sign * each, 6) for each in offsets_um]
    rest = plan.model_dump(exclude_unset=True, exclude={"heights", "step_um", "start_um"})
    return Plan(**rest, z_um=tuple(z_um))
