"""A frame whose shards live in this process, so that the sharded steps are tested without Java."""

import pickle
from contextlib import nullcontext
from functools import cache, reduce

from minerule_sql.spark.batches import to_ipc
from minerule_sql.spark.frames import Frame


def _sent(value):
    return pickle.loads(pickle.dumps(value))


class LocalFrame(Frame):
    def __init__(self, table, shards=3):
        self._table = table
        self._shards = shards
        self.columns_read = None
        self.held = 0  # broadcasts and persisted pieces
        self.jobs = 0
        self.before_job = lambda: None

    @property
    def schema(self):
        return self._table.schema

    def read(self, columns):
        self.columns_read = columns
        table, third = self._table.select(columns), len(self._table) // 3
        chunks = [[table[:third], table[third : 2 * third]], [], [table[2 * third :]]]
        return LocalPieces(self, len(chunks), lambda at: list(map(to_ipc, chunks[at])))

    def shard_count(self, pieces):
        return self._shards

    def stoppable(self, stop):
        return nullcontext()

    def hold(self, scope, value):
        """A list that has the value until the scope ends."""
        self.held += 1
        kept = [value]

        @scope.callback
        def release():
            self.held -= 1
            kept.clear()

        return kept


class LocalPieces:
    def __init__(self, frame, count, piece):
        self._frame = frame
        self._piece = piece
        self.count = count

    def map(self, work, scope):
        kept = self._frame.hold(scope, work)
        return LocalPieces(
            self._frame, self.count, lambda at: list(_sent(kept[0])(iter(self._piece(at))))
        )

    def shuffle(self, count):
        @cache
        def dealt():
            pieces = [[] for _ in range(count)]
            for at in range(self.count):
                for number, value in self._piece(at):
                    pieces[number].append(value)
            return pieces

        return LocalPieces(self._frame, count, lambda at: _sent(dealt()[at]))

    def persist(self, scope):
        kept = self._frame.hold(scope, cache(self._piece))
        return LocalPieces(self._frame, self.count, lambda at: _sent(kept[0](at)))

    def reduce(self, merge):
        self._frame.jobs += 1
        self._frame.before_job()
        values = (value for at in range(self.count) for value in self._piece(at))
        return reduce(_sent(merge), map(_sent, values))
