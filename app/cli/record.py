"""`unlensed record`."""

from pathlib import Path
from typing import Any

import click

from unlensed.app.acquisition.engine import Acquisition, Progress
from unlensed.app.acquisition.spacing import Features, spread_for
from unlensed.app.bench.bench import Bench
from unlensed.app.bench.exposure import expose_for
from unlensed.app.bench.profile_files import load_profile
from unlensed.app.cli.operator import ask
from unlensed.app.cli.options import PATH, given, options_of, parsed
from unlensed.app.cli.progress import progress_bar
from unlensed.app.common.quantities import LENGTH
from unlensed.app.runs.plan import Plan
from unlensed.app.storage.files import checked_new
from unlensed.drivers.camera.protocol import Capture
from unlensed.drivers.stage.guard import GuardedStage
from unlensed.reconstruction.core.saturation import saturated_share


@click.command("record", params=options_of(Plan, Features, Capture, without=["region"]))
@click.option("--roi", "region", metavar="WxH[+X+Y]", help="Centred, unless X and Y are given")
@click.option("--auto-exposure", is_flag=True, help="Choose the exposure first")
@click.option("--take-dark", is_flag=True, help="Store a dark frame with the run")
@click.option("--take-background", is_flag=True, help="Store a frame without the sample")
@click.option("--bench", metavar="PROFILE", help="A file, or simulated; by default your own bench")
@click.option(
    "--stage-at", type=LENGTH.parse, metavar="LENGTH", help="Confirm where the stage is now"
)
@click.option(
    "--home-away-from-sensor", "home", is_flag=True, help="Home first; you vouch for the direction"
)
@click.option("--resume", is_flag=True, help="Record what the interrupted run in --out still lacks")
@click.option("-o", "--out", required=True, type=PATH, help="A new folder")
def command(out: Path, resume: bool, **values: Any) -> None:
    """Record a stack, a time-lapse or a burst. Ctrl-C halts the stage and keeps the frames."""
    profile = load_profile(values["bench"])
    plan = parsed(Plan, values)
    capture, feature_size_um = parsed(Capture, values), parsed(Features, values).feature_size_um
    extra = any(values[name] for name in ("auto_exposure", "take_dark", "take_background"))
    if resume and (given(values, Plan, Features, Capture) or extra):
        raise ValueError("--resume takes the plan and the camera's settings from the run")
    if values["home"] and values["stage_at"] is not None:
        raise ValueError("give --stage-at or --home-away-from-sensor, not both")
    if not resume:
        checked_new(out)
    changes = {name: getattr(capture, name) for name in capture.model_fields_set}
    profile = profile.model_copy(update={"capture": profile.capture.model_copy(update=changes)})

    # A bar would overwrite the requests to the operator.
    setup, manual = profile.setup, bool(profile.stage and profile.stage.driver == "manual")
    by_hand = manual or plan.colour or setup.has_colours or bool(setup.mask_phases_deg)
    with Bench(profile, ask) as bench:
        if bench.stage:
            _establish_position(
                bench.stage,
                values["stage_at"],
                values["home"],
                needed=resume or (plan.moves and setup.has_heights),
            )
        if feature_size_um:
            plan = spread_for(plan, bench, feature_size_um)
            listed = ", ".join(f"{z_um:g}" for z_um in plan.z_um)
            click.echo(f"For features of {feature_size_um:g} µm: z = {listed} µm.")
        if values["auto_exposure"]:
            with bench.lit(True):
                expose_for(bench)
        if values["take_dark"]:
            bench.take_reference("dark")
        if values["take_background"]:
            bench.take_reference("background")
        with progress_bar(wanted=not by_hand) as show:

            def report(progress: Progress) -> None:
                show(progress.done / progress.total, f"{progress.done} of {progress.total}")

            acquisition = (
                Acquisition.resuming(bench, out, report)
                if resume
                else Acquisition(bench, plan, out, report)
            )
            manifest = acquisition.run()
        last = bench.camera.latest
        moved = bench.stage.state if bench.stage and manifest.heights_um else None
    click.echo(
        f"{'Simulated frames' if profile.simulated else 'Frames'} in {out}: {len(manifest.frames)}"
    )
    if manifest.message:
        click.echo(f"{manifest.message}.")
    if moved:
        click.echo(f"The stage is at z = {moved.z_um:g} µm.")
    if last and (share := saturated_share(last.pixels, last.full_scale)):
        click.echo(f"{share:.1%} of the last frame is saturated; lower the exposure.")


def _establish_position(
    stage: GuardedStage, z_um: float | None, home: bool, *, needed: bool
) -> None:
    if home:
        stage.home(goes_away_from_sensor=True)
    elif z_um is not None:
        stage.confirm_position(z_um)
    elif needed and stage.state.doubt:
        stage.limits.check_set()
        raise ValueError(
            f"the stage reads {stage.state.z_um:g} µm, but may have lost its zero; confirm where "
            "it is with --stage-at, or use --home-away-from-sensor"
        )
