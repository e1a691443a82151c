"""How forms word a setting. Its key is for typing, and its description for `--help`.

A model's own `title` comes first. The tables here cover settings whose key is too terse, and an
entry with no label gives a titled one other help.
"""

from dataclasses import dataclass

from pydantic import BaseModel

from unlensed.app.common.fields import UserField


@dataclass(frozen=True)
class Wording:
    label: str
    help: str = ""
    """By default the field's description."""
    unit: str = ""
    """What a number that is typed without a unit is taken in."""
    empty: str = "optional"
    """What an empty field with no default means."""


W = Wording
# By the field's name, or by `Model.name` where the name means several things.
_FIELDS = {
    # Optics
    "wavelength_um": W("Wavelength", "The light's wavelength in vacuum", "nm"),
    "wavelengths_um": W(
        "Wavelengths", "One for all colours, or those of red, green and blue", "nm"
    ),
    "pitch_um": W("Pixel size", "From one pixel's centre to the next, before binning", "µm"),
    "medium_index": W("Refractive index", "The medium between sample and sensor; air has 1"),
    "distance_at_zero_um": W(
        "Sample to sensor at z\u00a0=\u00a00",
        "With no stage, this is simply the gap between sample and sensor",
        "µm",
    ),
    "Geometry.distance_um": W(
        "Sample to sensor",
        "The first frame's distance, or a list with each frame's",
        "µm",
        "by autofocus",
    ),
    "Geometry.step_um": W("Height step", "How much further each frame is than the last", "µm"),
    "source_distance_um": W("Source to sensor", "For a pinhole or an LED", "mm", "plane wave"),
    "source_size_um": W("Source diameter", "The LED's width, or the pinhole's if it has one", "µm"),
    "bandwidth_um": W("Bandwidth", "The spectrum's full width at half its height", "nm"),
    "axis_x_um": W("Source right of centre", " ", "µm"),
    "axis_y_um": W("Source below centre", " ", "µm"),
    "moves": W("What moves", "If the sensor does, the source's distance is that at z = 0"),
    "BenchOptics.colours": W("Colours shine", "In turn if switched, or at once on a colour sensor"),
    "BenchOptics.wavelengths_um": W("", "The red, green and blue lights' wavelengths", "nm"),
    "BenchOptics.crosstalk": W(
        "Crosstalk",
        "Nine numbers: what red pixels read in red, green and blue light, then green pixels, "
        "then blue ones",
    ),
    "tilt": W("Correct a tilted sample", "Finds the tilt, and focuses all of the sample"),
    "dark": W("Dark frame", "A file taken without light"),
    "background": W(
        "Background", "A file taken without the sample, or median for what stays still in a video"
    ),
    # Reading files
    "frame_size": W("Frame size", "For a file with no header, such as 640x480"),
    "bayer": W("Bayer pattern"),
    "SimulatedFzaCamera.Settings.bayer": W("Colour sensor", " "),
    "gamma": W("Tone curve"),
    "variable": W("Array name"),
    "axes": W("Axis order"),
    "Reading.pixel_format": W(
        "Pixel format",
        "For a file with no header, or bytes saved as pixels: Mono16, BayerRG12p or the like",
    ),
    # Cameras
    "exposure_s": W("Exposure", "", "ms"),
    "Capture.exposure_s": W("Exposure", " ", "ms"),
    "gain_db": W("Gain", " ", "dB"),
    "region": W("Region", "Such as 1024x1024 in the centre, or 1024x1024+200+100; empty for all"),
    "max_rate_hz": W("Highest frame rate", "In frames a second; a large region is slower"),
    "drift": W("Sideways drift", "How far the sample moves sideways for each µm in z"),
    "seed": W("Random seed"),
    "CameraSettings.sample": W("On the stage", " "),
    "CameraSettings.bayer": W("Colour sensor", "With an RGGB mosaic"),
    "doubling_time_s": W("Doubling time", "How fast the growing cells divide", "h"),
    "swimming_speed_mm_per_s": W("Swimming speed", "The swimmers' mean speed", "µm/s"),
    "repeat_px": W("Sample repeats every", "For growing cells and swimmers", "px"),
    "producer": W(
        "GenTL producer", "The maker's .cti file. If empty, all installed ones are tried"
    ),
    "source": W("Camera number"),
    "quiet_s": W("Wait for each file", "", "s"),
    "latency_s": W(
        "Delay of files", "From the end of an exposure to its file. If empty, it is measured", "s"
    ),
    "bits": W("Bits in use", "If the camera uses fewer than its files store"),
    "config": W("Configuration"),
    "adapters": W("Adapter folder"),
    "label": W("Device label"),
    # Stages
    "away": W("Moving away from the sensor", "Check this with the sample well clear of the sensor"),
    "min_um": W("Lowest safe z", "As the stage reads it", "µm", "needed to move"),
    "max_um": W("Highest safe z", "As the stage reads it", "µm", "needed to move"),
    "backlash_um": W(
        "Backlash run-up",
        "Each height is approached from this much nearer the sensor, to take up the screw's play",
        "µm",
    ),
    "tolerance_um": W("Position tolerance", "", "µm"),
    "settle_s": W("Settling time", "", "ms"),
    "top_speed_mm_per_s": W("Top speed", "", "mm/s"),
    "speed_mm_per_s": W("Speed", " ", "mm/s"),
    "height_error_um": W("Height error", "", "µm"),
    "baud": W("Baud rate"),
    "timeout_s": W("Reply timeout", "", "s"),
    "PiStage.Settings.axis": W("Axis", "Its name in the controller"),
    "home_z_um": W("z after homing", "", "µm"),
    "home_all_axes": W("Homing may move the other axes", " "),
    "hold_motors": W("Keep the motor powered", "So that a vertical stage cannot sag"),
    "home_command": W("Homing command"),
    "ManualStage.Settings.step_um": W("Finest step", "The smallest that you can set by hand", "µm"),
    "ZaberStage.Settings.step_um": W("Microstep size", "From the stage's data sheet", "µm"),
    "unit_um": W("Controller's unit", "", "µm"),
    "decimals": W("Decimal places", "How many the controller takes"),
    "move": W("Move command"),
    "stop": W("Stop command"),
    "home": W("Home command", "It needs a busy query"),
    "setup": W("Start-up command"),
    "position_query": W("Position query", "The command that asks where the stage is"),
    "position_reply": W("Position reply", "Its answer, with {z} for the number"),
    "busy_reply": W("Reply while moving", " "),
    "idle_reply": W("Reply at rest", " "),
    # Lights
    "on_command": W("Command for on", " "),
    "off_command": W("Command for off", " "),
    "state_query": W("Query whether it is on", " "),
    "resource": W("VISA address", "Such as ASRL3::INSTR"),
    "ScpiLight.Settings.baud": W("Baud rate", "For a serial line; VISA's default is 9600"),
    "colour_channels": W("Colour channels", "The red, green and blue lights' channels, for colour"),
    "visa_library": W("VISA library"),
    "max_level": W("Highest level"),
    "target": W("Target picture"),
    "screen": W("Display number"),
    "size_px": W("Target size", "The picture's longer side; by default it fills the height", "px"),
    "point_size_px": W("Point size", "The width of the point that is shown for calibration", "px"),
    # Zone plates
    "r1_um": W("First zone's radius, r1", " ", "mm"),
    "gap_um": W("Plate to sensor", " ", "mm"),
    "Plate.distance_um": W("Object to plate", " ", "mm"),
    "phases_deg": W("Phases", "One for each plate, in degrees, such as 0, 90"),
    "aperture_um": W("Plate diameter", "By default a plate has no rim", "mm"),
    "object_size_um": W(
        "Object width", "The side of a centred square that holds all the light", "mm"
    ),
    "plate": W("Kind of plate", "An ideal plate is a grey cosine without diffraction"),
    "bin": W("Binning"),
    "phases_from": W("Phases come from", " "),
    "centres_x_px": W("Plate centres, x", "", "px"),
    "centres_y_px": W("Plate centres, y", "", "px"),
    "region_size_px": W("Region size", "", "px"),
    "other_r1_um": W("", "Radii for the second and later plates, if they differ"),
    "other_distances_um": W("", "Where other parts of the scene lie, to have them all in focus"),
    "rotation_deg": W("", "How far the object is turned clockwise on the sensor, in degrees"),
    "distortion": W("", "The glass's k: a shadow moved by s gaps comes from t = s (1 + k s²)"),
    "MaskDesign.aperture_um": W("", " ", "mm"),
    "MaskDesign.distance_um": W("", "This and the next two only go into the report", "mm"),
    "MaskDesign.pitch_um": W("", "After binning", "µm"),
    "MaskDesign.region_px": W("", "The side of a plate's region, after binning", "px"),
    "flat": W("Flat field"),
    "AboutShadows.bench": W("Bench profile"),
    "psf": W("Measured PSFs", "A file with a page for each phase"),
    # Recording
    "heights": W("Heights", "More heights give truer phase; six are usual"),
    "Plan.step_um": W("Step", "From one height to the next, away from the sensor", "µm"),
    "start_um": W("First height", "By default the present z", "µm"),
    "z_um": W("List of heights", "In place of even steps, such as 0um, 15um, 60um"),
    "average": W("Exposures a frame", "They are averaged, for less noise"),
    "time_points": W("Time points", "More than one makes a time-lapse"),
    "interval_s": W("Interval", "From the start of one time point to the next", "s"),
    "burst": W("Burst frames", "So many frames at the camera's own rate; 0 for no burst"),
    "Plan.colour": W("Red, green and blue in turn", "Three exposures, one in each colour of light"),
    "Plan.sample": W("Sample name", " "),
    "notes": W("Notes", "They are stored with the run"),
    "Features.feature_size_um": W(
        "Widest feature", "If given, the heights are spread to recover its phase", "µm"
    ),
    "feature_size_um": W(
        "Widest feature", "If given, you are told whether the heights can recover its phase", "µm"
    ),
    # Methods
    "pad": W("Pad the edges", "Keeps fringes from wrapping around the frame"),
    "weight": W("Smoothing", "The weight of total variation", empty="automatic"),
    "iterations": W("Most iterations", "It stops sooner once it has converged", empty="automatic"),
    "solver": W("Solver", "The classic one is alternating projection, with no smoothing"),
    "align": W("Align the frames", "Corrects drift, height errors and a reversed order"),
    "upsample": W("Finer pixels", "2 halves the pixels' size, for the detail that a stack holds"),
    "CompressiveSettings.model": W(
        "Model", "The linear one is the published ISTA, for weak objects"
    ),
    "weights": W("Own weights", "A file from Train a network", empty="the shipped ones"),
    "strength": W("Smoothing", "1 is what the noise calls for"),
    "refit": W("Refine the calibration", "Corrects gains, centres and r1 from the frames"),
    "schedule": W("Noise schedule", "The published one takes 1,000 levels from pure noise"),
    "SamplerSettings.levels": W("Noise levels", "More levels take longer"),
    # Saving
    "ExportSettings.width_um": W("", "A journal's column is about 89 mm, and two are 180 mm", "mm"),
    "ExportSettings.dpi": W("", " ", "dpi"),
    "ExportSettings.planes": W("", "How many planes the sweep has"),
    "ExportSettings.colours": W("", "By default grey, and cyclic for phase that wraps"),
    "ExportSettings.levels": W("", "The ends of the colour map, such as -0.5:2", empty="automatic"),
    "ExportSettings.crop": W(
        "", "In the result's pixels, such as 400x300+50+80", empty="all of it"
    ),
    "ExportSettings.scale_bar_um": W("", " ", "µm", "automatic"),
    "unwrap": W("Unwrap the phase", " "),
    "flatten": W("Unwrap it and remove its tilt", " "),
    "optical_path": W("Add the optical path, in nm", " "),
    "depth_span_um": W("Depth stack", "Adds a stack this deep, and an all-in-focus image", "µm"),
    "depth_planes": W("Planes in the stack", " "),
    # Measuring
    "refraction_increment": W("", "Optical volume over dry mass, in µm³/pg or mL/g"),
    "max_gap": W("", "How long a swimmer may go unseen", "frames"),
    "shortest": W("", "How long a swimmer must be seen", "frames"),
    "TrackSettings.interval_s": W("", "It replaces the times that the frames state", "s"),
    # Training
    "PatchSettings.labels": W("Labels from", "Automatic is multi-height for stacks, and else none"),
    "patches": W("Most patches", " "),
    "side": W("Patch size", " ", "px"),
    "network": W("Network", "By default that of the starting weights. The priors are for FZA"),
    "TrainSettings.start": W("Start from", "A file of weights, or shipped for the program's own"),
    "steps": W("Steps", "How many batches to learn from"),
    "batch": W("Batch size", " "),
    "TrainSettings.labels": W("Use labels", "Without them, the holograms' own physics teaches"),
    "stages": W("Stages", "How many stages (K) an ISTAHolo-Net has; by default 4"),
    "TrainSettings.channels": W("Prior's channels", "By default 3"),
    "learning_rate": W("Peak learning rate", "By default 0.003, and a tenth of that to fine-tune"),
}
_CHOICES = {
    "+z": "raises z (+z)",
    "-z": "lowers z (−z)",
    "auto": "automatic",
    "regions": "plates side by side",
    "exposures": "changing the plate",
    "stated": "as the file states",
    "stored": "as stored",
    "usaf": "USAF chart",
    "fine-chart": "bars finer than a pixel",
    "slide": "stained slide",
    "culture": "growing cells",
    "four": "four plates",
    "one": "one plate",
    "rings": "ring pattern",
    "tog": "edge sharpness",
}


_DRIVERS = {
    "camera simulated": "Simulated, for holograms",
    "camera simulated-fza": "Simulated, with zone plates",
    "camera genicam": "GenICam: USB3 Vision, GigE Vision, CoaXPress",
    "camera opencv": "Webcam, or a video file",
    "camera folder": "A folder that another program saves into",
    "stage grbl": "GRBL",
    "stage newport": "Newport SMC100 or CONEX-CC",
    "stage pi": "PI, with GCS 2",
    "stage asi": "ASI MS-2000 or Tiger",
    "stage described": "Another controller, by its text commands",
    "stage manual": "Turned by hand",
    "light scpi": "LED driver, laser or power supply, by SCPI",
    "light display": "A second display",
}
SETUP_FOLDS = {
    "Plates or objects that differ": ("other_r1", "other_distances"),
    "What calibration measures": (
        *("centres_x", "centres_y", "calibrated_at", "scales", "tilt", "etch", "leak"),
        *("distortion", "rotation", "keystone", "fall_off", "colour_matrix", "tone_curve"),
        *("flip", "psf", "flat"),
    ),
}
OPTICS_FOLDS = {
    "Pinhole or LED": ("source_distance", "source_size", "bandwidth", "axis_x", "axis_y", "moves"),
    "Colour": ("wavelengths", "colours", "crosstalk"),
    "More on the sensor": ("fill_factor", "black_level"),
}


def wording_of(model: type[BaseModel], field: UserField) -> Wording:
    """A help of one space in the table stands for none, where the label says it all."""
    keys = (*(f"{each.__qualname__}.{field.name}" for each in model.__mro__), field.name)
    known = next((_FIELDS[key] for key in keys if key in _FIELDS), Wording(""))
    unit = known.unit or (usual_unit(field) if not field.is_list else "")
    if field.title and known.label:  # the entry is for a namesake with no title
        return Wording(field.title, field.help, unit)
    label = field.title or known.label or field.key.replace("_", " ").capitalize()
    return Wording(label, (known.help or field.help).strip(), unit, known.empty)


def usual_unit(field: UserField) -> str:
    """That which ends the field's name."""
    suffix = field.quantity.suffix if field.quantity else ""
    return {"_um": "µm", "_s": "s", "_px": "px"}.get(suffix, "")


def driver_in_words(kind: str, name: str | None) -> str:
    if name == "micromanager":
        return "Through Micro-Manager"
    return _DRIVERS.get(f"{kind} {name}", str(name).capitalize())


def choice_in_words(choice: str) -> str:
    return _CHOICES.get(choice, choice)
