"""Each group's own rows, gathered from a source a bounded batch of groups at a time."""

from collections.abc import Sequence

import numpy as np

from fitline.arrays import Ints
from fitline.sources.chunk import Chunk, joined
from fitline.sources.data import Held
from fitline.sources.keyed import Key, group_codes
from fitline.sources.source import Source

BATCH_CELLS = 8 << 20


class Partition:
    def __init__(self, source: Source, by: Sequence[str], keys: list[Key], sizes: Ints) -> None:
        self.source, self.by, self.keys, self.sizes = source, by, keys, sizes
        self.room = BATCH_CELLS // (len(source.names) + len(source.beside) + 1)
        self._batch: tuple[Chunk, dict[int, Ints]] | None = None

    def own_source(self, group: int, upcoming: Sequence[int]) -> Source | None:
        """The group's rows in memory, or None if they should be filtered where they are.

        The same pass gathers as many of the `upcoming` groups as there is room for.
        """
        self.source.check_unchanged([*self.source.names, *self.source.beside])
        at_hand = self.source.is_at_hand
        if self.source.data.remote or (self.sizes[group] > self.room and not at_hand):
            return None
        batch = self._batch
        if batch is None or group not in batch[1]:
            wanted = np.array([group, *(g for g in upcoming if g != group)])
            fits = at_hand | (np.cumsum(self.sizes[wanted]) <= self.room)
            batch = self._batch = self._gathered(wanted[fits].tolist())
        held = Held(batch[0].take(batch[1][group]), self.source.data)
        return Source(held, held.names)

    def _gathered(self, groups: list[int]) -> tuple[Chunk, dict[int, Ints]]:
        places = {self.keys[group]: place for place, group in enumerate(groups)}
        parts, owners = [], []
        for chunk in self.source.chunks(1 << 40):
            codes, keys = group_codes(chunk, self.by)
            own = np.array([*(places.get(key, -1) for key in keys), -1])[codes]
            chosen = np.flatnonzero(own >= 0)
            parts.append((chunk if len(chosen) == chunk.size else chunk.take(chosen)).on_host())
            owners.append(own[chosen])
        whole = parts[0] if len(parts) == 1 else joined(parts)
        return whole, dict(zip(groups, split_by(np.concatenate(owners), len(groups)), strict=True))


def split_by(codes: Ints, count: int) -> list[Ints]:
    """For each code below `count`, the places where it stands. Negative codes are passed over."""
    order = np.argsort(codes, kind="stable")
    return [*np.split(order, np.searchsorted(codes[order], np.arange(count)))[1:]]
