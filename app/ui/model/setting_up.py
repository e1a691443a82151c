"""Trying a bench out while it is being set up. Nothing here moves its stage."""

from dataclasses import dataclass
from threading import Event

from unlensed.app.bench.bench import Bench
from unlensed.app.bench.profile import Profile
from unlensed.app.common.quantities import LENGTH
from unlensed.app.frames.live_frames import LiveFrames
from unlensed.app.modalities.modality import modality_named
from unlensed.app.runs.shots import Shot
from unlensed.app.ui.model.scene import live_scene
from unlensed.app.worker.jobs import FocusJob
from unlensed.drivers.device import Ask
from unlensed.reconstruction.result import Focus

_MOST_PATIENCE_S = 60  # a watched folder waits for its operator


def try_out(profile: Profile, ask: Ask, cancel: Event) -> str:
    """Connect, take a frame, and say what each device reads."""
    with Bench(profile, ask) as bench:
        info, lines = bench.camera.info, []
        if info.patience_s < _MOST_PATIENCE_S:
            pixels = bench.camera.snap(cancel).pixels
            lines.append(
                f"{info.name} sent a frame of {pixels.shape[1]} × {pixels.shape[0]}, "
                f"with a mean of {pixels.mean():.0f}."
            )
        else:
            lines.append(f"{info.name} is ready for frames.")
        if bench.stage and not bench.stage.info.by_hand:
            lines.append(f"{bench.stage.info.name} reads z = {bench.stage.refresh().z_um:g} µm.")
        if bench.light:
            is_on = bench.light.call(lambda light: light.is_on())
            lines.append(f"The light is {'on' if is_on else 'off'}.")
    return " ".join(lines)


@dataclass(frozen=True)
class ZeroSearch:
    """A frame to focus, and where the stage stood for it."""

    job: FocusJob
    z_um: float | None
    """None without a stage."""
    sign: int

    def outcome(self, focus: Focus) -> tuple[float, str]:
        """The distance at z = 0, and how it follows. Raises `ValueError` if there is none."""
        if focus.distance_um is None:
            raise ValueError(f"autofocus found nothing: {focus.reason}")
        at_zero_um = round(focus.distance_um - self.sign * (self.z_um or 0), 1)
        found = f"The sample is in focus {LENGTH.format(focus.distance_um, 4)} from the sensor"
        if not self.z_um:
            return at_zero_um, f"{found}."
        return at_zero_um, (
            f"{found} with the stage at z = {LENGTH.format(self.z_um, 6)}, which makes "
            f"{LENGTH.format(at_zero_um, 4)} at z = 0."
        )


def zero_search(profile: Profile, z_um: float | None, ask: Ask, cancel: Event) -> ZeroSearch:
    """Take a frame. `z_um` is the user's word for where the stage is."""
    with Bench(profile, ask) as bench:
        if bench.stage and z_um is None:
            if (state := bench.stage.refresh()).doubt:
                raise ValueError("now_at: say where the stage is, as its own reading is not sure")
            z_um = state.z_um
        with bench.lit(True):
            frame = bench.camera.snap(cancel)
        together = modality_named(profile.setup.modality).together
        stack = LiveFrames(bench).hold([(frame, Shot())], together)
    frames = live_scene(stack, frame, "", passing=False).data
    sign = profile.limits.sign if profile.limits else 1
    return ZeroSearch(FocusJob(frames, None, "rings", "auto"), z_um, sign)
