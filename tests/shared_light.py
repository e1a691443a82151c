"""The light on the simulated sensor, worked out once for all the tests of a process.

Hundreds of tests record the same sample at the same heights. Each still draws its own noise.
"""

from dataclasses import replace
from unittest.mock import patch

from unlensed.drivers.simulated.scene import Scene
from unlensed.drivers.simulated.settings import LIVE_SAMPLES

_MOST_PIXELS = 512**2


def sharing_light():
    light, known = Scene.light, {}

    def remembered(scene, z_um, *exposure):
        around, settings = scene._surroundings, scene._settings
        optics = replace(around, distance_at=None, ask=None, stage_z_um=None)
        sample = settings.model_dump(exclude={"max_rate_hz", "seed"})
        key = repr((sample, optics, around.distance_at(0), around.distance_at(1), z_um, exposure))
        if (found := known.get(key)) is None:
            found = light(scene, z_um, *exposure)
            if found.size <= _MOST_PIXELS and settings.sample not in LIVE_SAMPLES:
                found.flags.writeable = False
                known[key] = found
        return found

    return patch.object(Scene, "light", remembered)
