"""What a result hands out cannot be changed, so neither can the result."""

from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = TypeVar("Array", bound=NDArray[Any])
Key = TypeVar("Key")
Value = TypeVar("Value")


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
