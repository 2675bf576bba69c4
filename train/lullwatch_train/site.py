"""Adapts the shipped bundle to one site's recordings."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from lullwatch_models.bundle import DEFAULT_BUNDLE, Bundle, read_bundle
from lullwatch_models.features.default import DefaultFeatures
from lullwatch_models.horizon import Horizon
from lullwatch_models.manifest import Validity
from lullwatch_models.model import Model
from lullwatch_models.occupancy import Floats
from lullwatch_sim.scoring.recording import Recording
from lullwatch_train import blindness, split
from lullwatch_train.examples import Examples, collect
from lullwatch_train.fit import BATCH, STEPS_PER_REPORT, Schedule, fit_channel, fit_mode
from lullwatch_train.mlp import Mlp
from lullwatch_train.packing import Fitted, make_bundle
from lullwatch_train.progress import Advance, Progress

MOST_EXAMPLES = 600_000
EPOCHS = 20
MOST_STEPS = 8000
LEARNING_RATE = 0.002
FULL_RATE_HITS = 5000
"""With fewer hit frames than this to learn from, the rate is lower, and the nets change less."""
OTHER_LEAD_SLOTS = 60
"""A bundle made from files must also serve a dongle and rtl_tcp, which need longer leads."""
LEAST_VARIANT_CHANNELS = 10
MOST_VARIANT_CELLS = 4_000_000
MOST_VARIANT_SLOTS = 250_000
"""The variants only keep the nets from forgetting, and a few minutes do for that."""


def train_site(
    recordings: Mapping[str, Recording],
    horizon: Horizon,
    only_this_lead: bool,
    seed: int,
    progress: Progress,
) -> Bundle:
    slot_ms = split.common_slot_ms(recordings)
    split.check_recordings(recordings)
    default = Model(read_bundle(DEFAULT_BUNDLE))
    training, held_out = _examples(recordings, horizon, only_this_lead, seed, progress)

    rounds = -(-min(EPOCHS * len(training) // BATCH, MOST_STEPS) // STEPS_PER_REPORT)
    evidence = min(int((training.hit & training.scorable).sum()) / FULL_RATE_HITS, 1)
    schedule = Schedule(rounds * STEPS_PER_REPORT, LEARNING_RATE * evidence, stay_near_start=True)
    advance = progress("Fitting both nets", 2 * schedule.steps)
    mode = fit_mode(Mlp.from_net(default.mode_net), training, schedule, seed, advance)
    channel = fit_channel(Mlp.from_net(default.channel_net), training, schedule, seed, advance)

    frame, lead = horizon.frame_slots, horizon.lead_slots
    low, high = default.bundle.manifest.valid_for.lead_slots
    leads = (lead, lead) if only_this_lead else (min(low, lead), max(high, lead))
    valid_for, labels = Validity(slot_ms, (frame, frame), leads), split.labels_of(recordings)
    fitted = Fitted(
        "default", mode, channel, valid_for, training, held_out, list(recordings), labels, seed
    )
    return make_bundle(fitted, rivals={"default": default})


def _examples(
    recordings: Mapping[str, Recording],
    horizon: Horizon,
    only_this_lead: bool,
    seed: int,
    progress: Progress,
) -> tuple[Examples, Examples]:
    """Each recording as it was heard, and its opening as a half-deaf agent would hear it."""
    rng, most = np.random.default_rng(seed), MOST_EXAMPLES // len(recordings)
    slots = sum(len(one.cells) + 2 * len(_opening(one).cells) for one in recordings.values())
    advance = progress("Running the estimators", slots // horizon.frame_slots)

    def features(recording: Recording, horizon: Horizon) -> DefaultFeatures:
        return DefaultFeatures(recording.cells.shape[1], horizon, recording.band.errors)

    training, held_out = [], []
    for recording in recordings.values():
        inputs = blindness.listening(features(recording, horizon), recording.cells)
        examples = collect(_counted(inputs, advance), recording, horizon, most, rng)
        training.append(split.training_part(examples, recording))
        held_out.append(split.held_out_part(examples, recording))
    split.check_examples(Examples.join(training), Examples.join(held_out))

    near = horizon if only_this_lead else replace(horizon, lead_slots=0)
    far = horizon if only_this_lead else replace(horizon, lead_slots=OTHER_LEAD_SLOTS)
    for recording in map(_opening, recordings.values()):
        gapped = blindness.with_gaps(recording.cells, horizon.frame_slots, rng, share=0.5)
        for variant, inputs in (
            (near, blindness.transmitting(features(recording, near), recording.cells, near, rng)),
            (far, blindness.listening(features(recording, far), gapped)),
        ):
            training.append(collect(_counted(inputs, advance), recording, variant, most // 4, rng))
    return Examples.join(training), Examples.join(held_out)


def _opening(recording: Recording) -> Recording:
    """From the training part. Few channels are repeated, each copy against another frame grid."""
    channels = recording.cells.shape[1]
    copies = max(LEAST_VARIANT_CHANNELS // channels, 1)
    most_slots = min(MOST_VARIANT_CELLS // (channels * copies), MOST_VARIANT_SLOTS)
    slots = min(split.training_slots(recording) - copies, most_slots)
    cells, labels = (
        np.hstack([values[shift : shift + slots] for shift in range(copies)])
        for values in (recording.cells, recording.labels)
    )
    band = replace(recording.band, channels_hz=recording.band.channels_hz * copies)
    return Recording(band, cells, recording.status[:slots], labels)


def _counted(inputs: Iterable[Floats], advance: Advance) -> Iterator[Floats]:
    for batch in inputs:
        advance(len(batch))
        yield batch
