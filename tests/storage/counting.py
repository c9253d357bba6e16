"""A source that knows how many bytes have been read from it."""

from netloupe.storage import BytesSource


class Counting(BytesSource):
    fetched = 0

    def fetch(self, offset, length):
        self.fetched += length
        return super().fetch(offset, length)
