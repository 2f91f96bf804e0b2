"""What a result hands out cannot be changed, so neither can the result."""

from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar, dataclass_transform

import numpy as np
from numpy.typing import NDArray

Array = TypeVar("Array", bound=NDArray[Any])
Key = TypeVar("Key")
Value = TypeVar("Value")


@dataclass_transform(eq_default=False, frozen_default=True)
def inner_record(cls: type[Value]) -> type[Value]:
    """A dataclass that only the type checker holds frozen, for one that users never see.

    Freezing at run time triples the cost of making one, which came to a tenth of a small fit.
    """
    return dataclass(eq=False)(cls)


class FrozenDict(dict[Key, Value]):
    """Unlike a mapping proxy, it prints, pickles and turns into JSON as a dict does."""

    def _refuse(self, *arguments: object, **keywords: object) -> NoReturn:
        raise TypeError("a result cannot be changed; dict(...) gives a copy that can")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)


def read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array


def freeze_fields(record: object) -> None:
    for value in vars(record).values():
        if isinstance(value, np.ndarray):
            read_only(value)
