"""Words and sentences, in English and Chinese alike."""

import re
import unicodedata

from evalmill.core.i18n import joined, msg

HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
"""The Chinese characters, as ranges for a character class."""

_UNSPACED = f"{HAN}\u3041-\u3096\u30a1-\u30fa"  # Japanese kana are written without spaces too.
_LETTERS = rf"[^\W{_UNSPACED}]+"
# Patterns with these ranges take milliseconds to compile, so `re` does it on first use.
_WORD = rf"[{_UNSPACED}]|{_LETTERS}(?:(?:'|(?<=\d)[.,](?=\d)){_LETTERS})*"
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_CURLY_QUOTES = re.compile("[‘’“”]")

_CLOSERS = "\"'”’)）\\]」』》*"
_SENTENCE_END = rf"[。！？]+[{_CLOSERS}]*|(?<![.!?])[.!?]++[{_CLOSERS}]*+(?=\s|[{HAN}])|\n"
_NOT_AN_END = re.compile(r"(?:\b(?:Mrs?|Ms|Dr|Prof|St|vs|e\.g|i\.e|[A-HJ-Z])|^\s*\d{1,2})\.$")
_LONGEST_ABBREVIATION = 8
_MOST_QUOTED = 5


def normalize(text: str) -> str:
    """Return the text with case, width, curly quotes and runs of white space evened out."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
        text = _CURLY_QUOTES.sub(lambda quote: "'" if quote[0] in "‘’" else '"', text)
    return " ".join(text.casefold().split())


def squeeze(text: str) -> str:
    """Return only the letters and digits, normalized, so that spacing and dashes don't matter."""
    return _NOT_ALPHANUMERIC.sub("", normalize(text))


def words(text: str) -> list[str]:
    """Return the lower-cased words. Each Chinese character is one, as are don't and 1,200.50."""
    return re.findall(_WORD, normalize(text))


def sentences(text: str) -> list[str]:
    """Return the sentences as they are written. A line break ends one too."""
    found = []
    start = 0
    for end in re.finditer(_SENTENCE_END, text):
        if not _NOT_AN_END.search(text[max(start, end.end() - _LONGEST_ABBREVIATION) : end.end()]):
            found.append(text[start : end.end()].strip())
            start = end.end()
    found.append(text[start:].strip())
    return [sentence for sentence in found if any(map(str.isalnum, sentence))]


def shorten(text: str, length: int = 80) -> str:
    """Return the text on one line, cut to a length that suits a message."""
    line = " ".join(text[: length * 4].split())
    return line if len(line) <= length and len(text) <= length * 4 else f"{line[: length - 1]}…"


def quote(*texts: str) -> str:
    """Return texts for a message: each shortened and in quotes, and only the first few."""
    if len(texts) == 1:
        return f'"{shorten(texts[0])}"'
    shown = joined(", ", map(quote, texts[:_MOST_QUOTED]))
    more = len(texts) - _MOST_QUOTED
    return msg("{texts} and {more} more", texts=shown, more=more) if more > 0 else shown
