"""Keeping the computer from sleeping in the middle of a run."""

import logging
from contextlib import AbstractContextManager

from wakepy import keep

from unlensed.app.bench.profile import Profile
from unlensed.app.runs.plan import Plan

_LONG_S = 300  # computers are seldom set to sleep sooner
_log = logging.getLogger(__name__)


def kept_awake(profile: Profile, plan: Plan) -> AbstractContextManager[object]:
    """The screen may go dark, unless it is the bench's light."""

    def refused(_: object) -> None:
        is_long = plan.interval_s * (plan.time_points - 1) >= _LONG_S
        _log.log(
            logging.WARNING if is_long else logging.INFO,
            "This system cannot be kept awake; see that it does not sleep during the run.",
        )

    mode = keep.presenting if profile.light and profile.light.driver == "display" else keep.running
    return mode(on_fail=refused)
