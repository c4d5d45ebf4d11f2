"""The recipes of `fit`. docs/recipes.md has the measurements behind their settings."""

import math
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np

from jaxssl import methods, nets
from jaxssl.config.experiment import Experiment
from jaxssl.config.files import shipped
from jaxssl.data import pictures
from jaxssl.data.arrays import arrange
from jaxssl.data.augment import Augment
from jaxssl.data.benchmarks import Arrays
from jaxssl.data.dataset import Data
from jaxssl.data.listing import Listing
from jaxssl.data.reading import Reading
from jaxssl.data.splits import Source
from jaxssl.data.strong import StrongAugment
from jaxssl.errors import UserError, about
from jaxssl.fitting.options import Options
from jaxssl.methods.base import Method
from jaxssl.methods.optimisers import Optimiser
from jaxssl.methods.variants import labels_only
from jaxssl.ops.backend import on_cpu
from jaxssl.types import BatchSizes

_EMBEDDING = range(128, 4097)  # Rows of this many columns are taken for a network's features.


class Candidates(NamedTuple):
    """The two runs that a fit chooses between, and how to compare them."""

    semi_supervised: Experiment
    labels_only: Experiment
    folds: int
    fold_length: float  # As a fraction of the final run's.


def choose_reading(
    opened: Arrays | Listing, reading: Reading, options: Options
) -> tuple[Reading, str]:
    """Whether to train on pixels or on a backbone's features, and a sentence that says why."""
    if isinstance(opened, Listing):
        shape: tuple[int, ...] = pictures.usual_size([entry.path for entry in opened.entries])
    elif "x_train" in opened:
        with about(reading.source):
            shape = arrange("x_train", opened["x_train"], reading.layout).shape[1:]
    else:
        shape = (0,)  # Reading it will say what is missing.
    asked = "as asked" if options.recipe != "auto" else ""
    if len(shape) == 1:
        if options.recipe == "pixels":
            raise UserError("the pixels recipe needs images, not rows.\nLeave the recipe out.")
        return reading, f"{'a GAN on ' * (options.recipe == 'gan')}the rows of features as given."
    size, hardware = (shape[0], shape[1]), "a CPU" if on_cpu() else "an accelerator"
    if shape[2:] > (4,) and options.recipe != "features":
        return reading, f"pixels as given, because no backbone takes {shape[2]} channels."
    sides, small = "{}x{}".format(*size), max(size) <= pictures.SMALL_SIDE or reading.size
    described = reading.attributes and not reading.size
    if options.recipe == "features" or (options.recipe == "auto" and (described or not small)):
        why = asked or f"because the images are large ({sides}), and few labels go further there"
        why = why if asked or not described else "because attributes say little about pixels"
        return replace(
            reading, backbone=options.backbone
        ), f"features of {options.backbone}, {why}."
    target = reading.size or pictures.training_size(size)
    kind = "a GAN on pixels" if options.recipe == "gan" else "pixels"
    why = asked or ("because a size was given" if reading.size else "because the images are small")
    return (
        replace(reading, size=target) if target != size else reading,
        f"{kind} at {target[0]}x{target[1]}, {why}; sized for {hardware}.",
    )


def candidates(source: Source, reading: Reading, options: Options) -> Candidates:
    """The runs for a source, at their default length or that of `options.steps`."""
    shape = source.train.x.shape[1:]
    data = Data(**asdict(reading), standardise=len(shape) == 1)
    if options.recipe == "gan":
        found = _gan(source, data)
    elif len(shape) == 3:
        found = _pixels(source, data)
    else:
        found = _embeddings(source, data) if shape[0] in _EMBEDDING else _table(source, data)

    def settled(run: Experiment) -> Experiment:
        return replace(run, seed=options.seed, steps=options.steps or run.steps)

    return found._replace(
        semi_supervised=settled(found.semi_supervised), labels_only=settled(found.labels_only)
    )


def zero_shot(source: Source, reading: Reading, options: Options) -> Experiment:
    """The run for data with unseen classes: `flo_wgran`, as wide as the examples are long."""
    if options.use_unlabelled == "always":
        raise UserError("zero-shot training uses no unlabelled examples.\nLeave that option out.")
    base, size = shipped("flo_wgran"), math.prod(source.train.x.shape[1:])
    width = float(np.clip(size / 2048, 0.25, 1))
    networks = ("generator", "critic", "reconstructor")
    narrow = {name: getattr(base.method, name).clone(width=width) for name in networks}
    return replace(
        base,
        method=replace(base.method, **narrow, unseen_offset=0.0),
        data=Data(**asdict(reading), min_max=True),
        steps=options.steps or int(np.clip((source.train.y >= 0).sum(), 600, base.steps)),
        seed=options.seed,
    )


def _length(source: Source, *, most: int) -> int:
    """Steps: about 30 passes over the data, but at most `most` on a CPU at 28x28."""
    area = max(1, math.prod(source.train.x.shape[1:3]) / 28**2) if on_cpu() else 0.1
    return int(np.clip(30 * len(source.train.y) / 64, 600, max(600, most / area)))


def _image_classifier(shape: tuple[int, ...]) -> Any:
    if min(shape[:2]) < 16:
        return nets.MlpClassifier(hidden=(256, 128))
    return nets.ConvClassifier(plan="mnist", width=1.0 if on_cpu() else 3.0, dropout=0.0)


def _warp(shape: tuple[int, ...], strength: float) -> Augment:
    """Never a mirror image or a large turn, either of which can change a class."""
    side = min(shape[:2]) / 28
    return Augment(
        shift=1.5 * side * strength,
        rotate=8.0 * strength,
        stretch=0.08 * strength,
        shear=0.1 * strength,
        elastic=2.0 * side * (strength > 1),
    )


def _fixmatch(classifier: Any, optimiser: Optimiser, strong: StrongAugment) -> methods.FixMatch:
    return methods.FixMatch(
        classifier=classifier,
        classifier_optimiser=optimiser,
        pseudo_labels=methods.PseudoLabels(adaptive=False, strong=strong),
        pseudo_label_ramp=0.2,
        balanced=True,
    )


def _pixels(source: Source, data: Data) -> Candidates:
    shape = source.train.x.shape[1:]
    # Colour can be the class. A blanked square can hide it too, but only in some views.
    strong = StrongAugment(colour=0.0, warp=_warp(shape, 1.8), cutout=0.4)
    classifier, adam = _image_classifier(shape), methods.Adam(rate=3e-3, decay_from=0.4)
    quick = {"width": 1.0 if on_cpu() else 2.0, "slope": 0.0, "identity": True}
    warped = replace(data, augment=_warp(shape, 1.0))
    method: Method
    if min(shape[:2]) < 16:
        method, seen, most = _fixmatch(classifier, adam, strong), warped, 4000
    elif shape[2] > 1:  # What cifar_fast gains from, on a smaller network.
        muon = methods.Muon(rate=0.05, momentum=0.8, weight_decay=0.05, decay_from=0.1)
        method = _fixmatch(classifier.clone(plan="quick", **quick), muon, strong)
        seen, most = warped, 2400
    else:  # mnist_fast, without its assumption of equal classes.
        method = methods.SelfTraining(
            classifier=classifier.clone(plan="strided", **quick),
            classifier_optimiser=adam,
            average_decay=0.97,
            strong=strong,
            unlabelled_from=0.1,
            balanced=True,
        )
        seen, most = data, 4000  # Its teacher does better on the plain images.
    batch = BatchSizes(labelled=32, unlabelled=64)
    semi = Experiment(method=method, data=seen, batch=batch, steps=_length(source, most=most))
    return Candidates(semi, _alone(replace(semi, data=warped), source), folds=3, fold_length=0.3)


def _alone(semi: Experiment, source: Source) -> Experiment:
    """The labels alone. A few of them are learnt in fewer steps."""
    steps = int(np.clip(4 * (source.train.y >= 0).sum(), min(semi.steps, 1500), 2 * semi.steps))
    return replace(semi, method=labels_only(semi.method), steps=steps)


def _table(source: Source, data: Data) -> Candidates:
    method = _fixmatch(
        nets.MlpClassifier(hidden=(128, 128), batch_norm=False),
        methods.Adam(rate=3e-3, decay_from=0.4, weight_decay=1e-4),
        StrongAugment(noise=0.3),
    )
    batch = BatchSizes(labelled=32, unlabelled=128)
    semi = Experiment(method=method, data=data, batch=batch, steps=1500)
    return Candidates(semi, _alone(semi, source), folds=5, fold_length=1.0)


def _embeddings(source: Source, data: Data) -> Candidates:
    y = source.train.y
    batch = BatchSizes(labelled=max(1024, 16 * len(source.classes)), unlabelled=min(len(y), 8192))
    linear = methods.Supervised(
        classifier=nets.MlpClassifier(hidden=()),
        classifier_optimiser=methods.Adam(rate=1e-2, decay_from=0.0, weight_decay=3e-3),
        balanced=True,
    )
    steps = int(np.clip((y >= 0).sum() // 4, 400, 10_000))
    return Candidates(
        Experiment(method=methods.Mixture(), data=data, batch=batch, steps=20),
        Experiment(method=linear, data=data, batch=BatchSizes(labelled=128), steps=steps),
        folds=10,
        fold_length=1.0,
    )


def _gan(source: Source, data: Data) -> Candidates:
    shape = source.train.x.shape[1:]
    method = methods.EnhancedTGAN(
        generator=nets.MlpGenerator(activation="relu", hidden=(256, 256)),
        discriminator=nets.MlpDiscriminator(hidden=(256, 256), input_noise=0.1, hidden_noise=0.1),
        classifier=nets.MlpClassifier(batch_norm=False),
        weights=methods.Weights(
            real_labelled=0.05, real_pseudo=0.95, fake_generated=0.9, fake_pseudo=0.1, feature=0.05
        ),
        generator_optimiser=methods.Adam(rate=1e-3, beta1=0.5, decay_from=0.7),
        discriminator_optimiser=methods.Adam(rate=1e-3, beta1=0.5, decay_from=0.7),
        latent_size=32,
        vat_radius=0.07 * math.sqrt(math.prod(shape)),
    )
    if len(shape) == 3:
        data = replace(data, augment=_warp(shape, 1.0))
        method = replace(method, classifier=_image_classifier(shape))
    if len(shape) == 3 and shape[2] > 1 and min(shape[:2]) >= 20:
        width = 0.25 if on_cpu() else 1.0
        generator, discriminator = (
            nets.ConvGenerator(width=width),
            nets.ConvDiscriminator(width=2 * width),
        )
        method = replace(method, generator=generator, discriminator=discriminator)
    batch = BatchSizes(labelled=16, unlabelled=64, generated=32)
    semi = Experiment(method=method, data=data, batch=batch, steps=_length(source, most=3000))
    return Candidates(semi, _alone(semi, source), folds=2, fold_length=0.2)
