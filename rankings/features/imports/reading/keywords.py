"""Keywords that result sheets use in headers, and in place of a number or a player."""

import re
import unicodedata
from enum import Enum, auto
from functools import lru_cache

MAX_KEYWORD_LENGTH = 60
MAX_PLACE = 10**6
PLACE_HEADERS = (
    *("pos", "position", "place", "pl", "plc", "rank", "rnk", "rk", "rang", "platz", "順位", "着順"),
    *("finish", "placing", "positiontext"),
)


class Keyword(Enum):
    NO_RESULT = auto()
    ZERO = auto()
    SAME_TIME = auto()  # as the previous row
    TOTAL = auto()
    MEAN = auto()
    MEDIAN = auto()
    UNIT = auto()


AGGREGATES = frozenset({Keyword.TOTAL, Keyword.MEAN, Keyword.MEDIAN})

# Dashes, null markers and spreadsheet errors
_BLANK = r"[-‐‒–—―−ー]+|na|nan|null|none|#(na|div0!|value!|ref!|name\?|num!|null!|spill!|calc!|error!)|err:\d+"
# Each pattern matches a whole cell after `normalize_word`.
_PATTERNS = {
    Keyword.NO_RESULT: (
        # Races, with skiing's run number
        r"(dnf|dns|dsq|dq|dnq)\d?|dnpq|disq|nc|nq|ns|nt|ret|rtd|otl|hd|ab|abd|mp|exc?l?|scr|lap|lapped",
        r"didnot(finish|start|play|qualify)|retired|disqualified|notclassified|no(time|result|score|show|card)",
        # A gap in laps
        r"[-+]?\d+(laps?|l|runden?|rd|tours?|vueltas?|gir[oi]|周)(down)?",
        # Golf, sailing, field events and contests
        r"wd|wdn|withdr[ae]wn?|cut|mc|mdf|nr|ncr|dnp|dnc|dne|ocs|bfd|ufd|nsc|nm|nh|np|abs|absent",
        r"途中棄権|棄権|失格|欠場|欠席|不参加|記録なし|リタイア",
        _BLANK,
    ),
    Keyword.ZERO: (r"e|even|level|par",),
    Keyword.SAME_TIME: (r"st|mt|sametime|,,|同タイム",),
    Keyword.TOTAL: (
        r"(grand|sub|team|overall)?total(s|e|points|score)?|totaal|gesamt|summe|sum|all|overall|[合総小]?計",
    ),
    Keyword.MEAN: (r"averages?|avg|mean|平均",),
    Keyword.MEDIAN: (r"median",),
    Keyword.UNIT: (r"points?|pts?|strokes|goals|s|secs?|seconds|ms|min|minutes|c?m|km|kg|%|[hms:]+[sf0]*|[点秒分]",),
}
_MATCHERS = {keyword: re.compile("|".join(patterns)).fullmatch for keyword, patterns in _PATTERNS.items()}
_search_aggregate_stem = re.compile("tota|sum|all|av[eg]|me(?:di)?an|gesamt|計|平均").search
_match_place = re.compile(r"[=tp#]?(\d{1,7})(?:\.0?|st|nd|rd|th|[º°位着])?=?", re.IGNORECASE).fullmatch


def normalize_header(header: str) -> str:
    """Removes case and separators. A dot before a digit stays, since it marks an array index."""
    return re.sub(r"[\s_\-\ufeff\u200b]|\.(?!\d)", "", unicodedata.normalize("NFKC", header).casefold())


def normalize_word(text: str) -> str:
    """Removes case, spaces, dots, slashes, brackets and a trailing remark in parentheses."""
    word = unicodedata.normalize("NFKC", text).casefold()
    return re.sub(r"(?<=\S)\s*\(.*\)$|[\s./*()\[\]]|:$", "", word)


@lru_cache(maxsize=1024)
def find_keyword(text: str) -> Keyword | None:
    # The second test keeps "3rd" from matching a gap in laps, which German sheets write as "3 Rd".
    if len(text) > MAX_KEYWORD_LENGTH or _match_place(text):
        return None
    word = normalize_word(text)
    return next((keyword for keyword, matches in _MATCHERS.items() if matches(word)), None)


def find_aggregate(label: object) -> Keyword | None:
    """Returns the aggregate that `label` names. It runs on every row, so a substring search comes first."""
    if type(label) is not str or not _search_aggregate_stem(label.lower()):
        return None
    return keyword if (keyword := find_keyword(label)) in AGGREGATES else None


def is_blank(text: str) -> bool:
    """Returns True for an empty cell or a marker such as N/A, and False for a status such as DNF."""
    return not text or bool(re.fullmatch(_BLANK, normalize_word(text)))


def parse_place(cell: object) -> int | None:
    parsed = _match_place(str(cell))
    return int(parsed[1]) if parsed and 1 <= int(parsed[1]) <= MAX_PLACE else None
