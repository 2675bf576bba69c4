"""The random lengths of time that a scenario can ask for, in milliseconds."""

from typing import Annotated, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

Times: TypeAlias = NDArray[np.float64]
Milliseconds = Annotated[float, msgspec.Meta(ge=0.1, le=86_400_000)]
Spread = Annotated[float, msgspec.Meta(ge=0, le=86_400_000)]
Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]
Shape = Annotated[float, msgspec.Meta(ge=0.1, le=10_000)]


class _Distribution(
    msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="kind", tag=str.lower
):
    pass


class Uniform(_Distribution, frozen=True):
    """`low`, `low + step` and so on up to `high`, all equally likely."""

    low: Milliseconds
    high: Milliseconds
    step: Milliseconds = 1.0

    def __post_init__(self) -> None:
        if self.high < self.low:
            raise ValueError("`high` is below `low`")

    def draw(self, rng: np.random.Generator, count: int) -> Times:
        steps = int((self.high - self.low) / self.step + 1e-9)
        return self.low + self.step * rng.integers(0, steps + 1, count)


class Exponential(_Distribution, frozen=True):
    mean: Milliseconds

    def draw(self, rng: np.random.Generator, count: int) -> Times:
        return rng.exponential(self.mean, count)


class Gamma(_Distribution, frozen=True):
    shape: Shape
    scale: Milliseconds

    def draw(self, rng: np.random.Generator, count: int) -> Times:
        return rng.gamma(self.shape, self.scale, count)


class Poisson(_Distribution, frozen=True):
    """1 ms, and a Poisson number more."""

    mean: Annotated[float, msgspec.Meta(ge=1, le=86_400_000)]

    def draw(self, rng: np.random.Generator, count: int) -> Times:
        return (1 + rng.poisson(self.mean - 1, count)).astype(np.float64)


class Pareto(_Distribution, frozen=True):
    shape: Shape
    least: Milliseconds
    most: Milliseconds
    whole: bool = False
    """Round down to whole ms."""

    def __post_init__(self) -> None:
        if self.most < self.least:
            raise ValueError("`most` is below `least`")

    def draw(self, rng: np.random.Generator, count: int) -> Times:
        times = np.minimum(self.least * (1 + rng.pareto(self.shape, count)), self.most)
        return np.floor(times) if self.whole else times


class Choice(_Distribution, frozen=True):
    """One of `values`, ± `spread` whole ms: the same again with chance `stay`, else another."""

    values: Annotated[tuple[Milliseconds, ...], msgspec.Meta(min_length=2, max_length=256)]
    spread: Annotated[int, msgspec.Meta(ge=0, le=86_400_000)] = 0
    stay: Probability = 0.0

    def draw(self, rng: np.random.Generator, count: int) -> Times:
        options = len(self.values)
        moves = rng.integers(1, options, count) * (rng.random(count) >= self.stay)
        chosen = (rng.integers(options) + np.cumsum(moves)) % options
        wobble = rng.integers(-self.spread, self.spread + 1, count)
        return np.maximum(np.array(self.values, dtype=np.float64)[chosen] + wobble, 0.0)


Duration: TypeAlias = Milliseconds | Uniform | Exponential | Gamma | Poisson | Pareto | Choice


def draw(duration: Duration, rng: np.random.Generator, count: int) -> Times:
    if isinstance(duration, int | float):
        return np.full(count, float(duration))
    return duration.draw(rng, count)
