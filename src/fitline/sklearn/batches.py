"""What `partial_fit` keeps of its batches: a few rows with the same means and cross-products."""

from dataclasses import replace

import numpy as np

from fitline.errors import FitlineError
from fitline.sklearn.training import Training
from fitline.solvers.samples import GramSample, Sample, Scaling, SparseSample, triangle
from fitline.solvers.validation.parts import RowParts

# `fit` keeps a summary up to this many columns; beyond, it would dwarf the model.
KEPT_WIDTH = 500
MOST_WIDTH = 10_000  # for `partial_fit`, whose summary then takes 800 MB
_MOST_DENSE_CELLS = 2_000_000  # a summary makes sparse rows dense, which `fit` must hardly notice


def worth_keeping(sample: Sample) -> Sample | None:
    is_costly = isinstance(sample, SparseSample) and sample.n * sample.width > _MOST_DENSE_CELLS
    if sample.width > KEPT_WIDTH or is_costly:
        return None
    return sample if isinstance(sample, GramSample) else joined(sample)


def with_batch(before: Sample | None, batch: Training, ridge: float) -> Sample:
    if batch.x.shape[1] > MOST_WIDTH:
        raise FitlineError("remedies.too_wide_for_batches", limit=MOST_WIDTH)
    sample = batch.sample(ridge)
    if before is None:
        return joined(sample)
    if len(before.yy) != len(sample.yy):
        raise FitlineError("remedies.targets_changed", count=len(sample.yy), before=len(before.yy))
    if before.intercept != sample.intercept:
        raise FitlineError("remedies.cannot_continue")
    return joined(before, sample)


def joined(*samples: Sample) -> Sample:
    """Unscaled samples as one, by QR, so that no number of batches squares the condition."""
    first, count = samples[0], len(samples)
    p, origin = first.width, first.centre
    means = [(sample.centre - origin) + sample.residue for sample in samples]
    contrasts = np.vstack([np.hstack(sample.root()) * sample.weight**0.5 for sample in samples])
    if len(contrasts) > contrasts.shape[1]:
        contrasts = triangle(contrasts)
    table = np.vstack([means, contrasts])
    weights = np.append([sample.weight for sample in samples], np.ones(len(contrasts)))
    parts = RowParts(
        table[:, :p],
        table[:, p:],
        weights,
        [np.arange(len(table))],
        Scaling(first.intercept, standardize=False),
        ones=(np.arange(len(table)) < count).astype(np.float64),
        counts=np.array([sum(sample.n for sample in samples)]),
        origin=origin,
    )
    both = parts.sample((0,))
    # The rounding that came with each sample is still in its rows.
    noise = np.sqrt(sum(sample.noise**2 * (sample.weight / both.weight) for sample in samples))
    return replace(both, noise=np.maximum(both.noise, noise))
