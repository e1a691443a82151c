"""Simulated benches for the benchmarks."""

from unlensed.app.bench.profile import Profile
from unlensed.app.bench.profile_files import load_profile
from unlensed.drivers.camera.protocol import Capture


def simulated(name: str = "simulated", region: str | None = None, **camera: object) -> Profile:
    profile = load_profile(name)
    device = profile.camera.model_copy(update={"options": profile.camera.options | camera})
    capture = Capture.model_validate(dict(profile.capture) | {"region": region})
    return profile.model_copy(update={"camera": device, "capture": capture})
