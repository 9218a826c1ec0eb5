"""A sequence of tokens that can be searched many times for less than a scan each."""

from array import array
from collections.abc import Iterator

WIDTH = 2  # characters in a token's code
_SCANS_WORTH_AN_INDEX = 100
_SCANNED_TOKENS_WORTH_A_LOOK = 100
_TOKENS_IN_A_BUCKET = 16
_MOST_KEYS_TRIED = 64


def code_for(number: int) -> str:
    """Return a code whose halves come from separate ranges, so that no match straddles two."""
    high, low = divmod(number, 0x4000)
    return chr(0x4100 + high) + chr(0x100 + low)


class CodeSequence:
    """Codes in one string, which `str.find` searches in linear time whatever it holds."""

    def __init__(self, codes: str) -> None:
        self.codes = codes
        self._scans = 0
        self._indexes: dict[int, list[array[int]]] = {}

    def __len__(self) -> int:
        return len(self.codes) // WIDTH

    def __getitem__(self, number: int) -> str:
        """Return a token's code, or nothing beyond either end."""
        return self.codes[number * WIDTH : (number + 1) * WIDTH] if number >= 0 else ""

    def occurrences(self, needle: str) -> Iterator[int]:
        """Yield, in order, the number of each token at which these codes begin."""
        if self._scans >= _SCANS_WORTH_AN_INDEX:
            offset, places = self._candidates(needle)
            if len(places) * _SCANNED_TOKENS_WORTH_A_LOOK < len(self):
                for place in places:
                    if place >= offset and self.codes.startswith(needle, place - offset):
                        yield (place - offset) // WIDTH
                return
        self._scans += 1
        at = self.codes.find(needle)
        while at >= 0:
            yield at // WIDTH
            at = self.codes.find(needle, at + WIDTH)

    def _candidates(self, needle: str) -> tuple[int, array[int]]:
        """Return the offset of the needle's rarest key, and all the places where that may be."""
        size = 3 * WIDTH if len(needle) >= 3 * WIDTH else WIDTH
        buckets = self._indexes.get(size) or self._index(size)
        offsets = range(0, len(needle) - size + 1, WIDTH)[:_MOST_KEYS_TRIED]
        found = ((at, buckets[hash(needle[at : at + size]) % len(buckets)]) for at in offsets)
        return min(found, key=lambda each: len(each[1]))

    def _index(self, size: int) -> list[array[int]]:
        # Buckets in place of a dictionary of keys keep it at a few bytes a token.
        codes, count = self.codes, len(self) // _TOKENS_IN_A_BUCKET + 1
        buckets = [array("I") for _ in range(count)]
        for at in range(0, len(codes), WIDTH):
            buckets[hash(codes[at : at + size]) % count].append(at)
        self._indexes[size] = buckets
        return buckets
