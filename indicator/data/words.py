"""What an item's title and categories say about it, as a set of numbers."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from zlib import crc32

from indicator.core.arrays import Ints, Mask
from indicator.core.vocabulary import Value
from indicator.data.properties import each

TITLE, PRICE = "title", "price"
LONGEST_TEXT = 300
"""Characters of a title that count. A longer value of another property is a description, not a category."""
MOST_CATEGORIES = 100
NEAREST_TITLES, TITLE_SHARPNESS = 20, 4
"""How many items stand in for a new one, each with its cosine to this power."""

# Thai and Lao, Tibetan, Myanmar, Khmer, kana, Han, Hangul, and the rarer Han.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
# \w alone would cut words at their vowel signs in Hebrew, Arabic and the Indic scripts.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_TOKEN = re.compile(f"([{_UNSPACED}]+)|((?:(?![{_UNSPACED}_])[\\w{_MARKS}])+)")


def words_of(properties: Mapping[str, Value]) -> set[int]:
    """A hash of each word of the title, of each value of the other text properties, and of the price.

    >>> mug = words_of({"title": "Blue mug", "price": 4})
    >>> len(mug), len(mug & words_of({"title": "MUG, red"}))
    (3, 1)
    """
    words: set[int] = set()
    title = unicodedata.normalize("NFKC", str(properties.get(TITLE, ""))[:LONGEST_TEXT]).casefold()
    for unspaced, spaced in _TOKEN.findall(title):
        for word in _pairs(unspaced) if unspaced else (spaced,):
            words.add(crc32(word.encode()) & ~1)
    words.update(crc32(category.encode()) | 1 for category in _categories(properties))
    return words


def has_text(properties: Mapping[str, Value]) -> bool:
    return any(isinstance(value, str | list) for value in properties.values())


def are_categories(words: Ints) -> Mask:
    """The hashes of a title's words are even."""
    odd: Mask = words % 2 == 1
    return odd


def _categories(properties: Mapping[str, Value]) -> Iterator[str]:
    for name, value in properties.items():
        if name == PRICE and isinstance(value, int | float):
            yield f"{name}\0{float(value)}"  # the items of one range tend to have one price
        elif name != TITLE and isinstance(value, str | list):
            texts = map(str, each(value)[:MOST_CATEGORIES])
            yield from (f"{name}\0{text}" for text in texts if len(text) <= LONGEST_TEXT)


def _pairs(run: str) -> list[str]:
    """Where no spaces divide the words, each two characters in a row stand for one."""
    return [run[start : start + 2] for start in range(max(1, len(run) - 1))]
