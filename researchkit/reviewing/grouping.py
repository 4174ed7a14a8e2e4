"""Telling which reports are about the same defect, by their wording and their place.

Wording is compared as a cosine over terms, each weighted by how rare it is within the review. Place can only keep
reports apart: comments on the same lines are mostly about different things.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from researchkit.reviewing.wording import terms_of

SAME = 0.1  # the least mean likeness at which reports of one round are joined
SAME_AS_EARLIER = 0.2  # more is needed to be taken for an earlier finding, unless it is on the same lines
_SAME_LINES = 3
_ONE_SHARED_TERM = 0.4  # one word in common is often chance
_EXPLAINED_BY_PLACE = 0.3  # the weight of a word that is in the code or the path, which any comment there might use
_COMMON_WORDS_ELSEWHERE = 20  # a small review is weighted as if it had this many more reports, about other things


class Claim(NamedTuple):
    source: str  # two claims from one reply are two defects
    text: str
    path: str | None = None
    line: int | None = None
    code: str = ""  # at that place


class Comparison:
    """Claims are named by their positions."""

    def __init__(self, claims: Sequence[Claim]) -> None:
        self._claims = claims
        self._terms = [terms_of(claim.text) for claim in claims]
        self._claims_with = Counter(term for terms in self._terms for term in terms.counts)
        self._vectors = [self._vector(position) for position in range(len(claims))]

    def _vector(self, position: int) -> dict[str, float]:
        claim = self._claims[position]
        at_the_place = _at_the_place(claim)
        total = len(self._claims) + _COMMON_WORDS_ELSEWHERE
        weights = {}
        for term, count in self._terms[position].counts.items():
            frequency = 1 + math.log(count) if count > 1 else count
            weights[term] = frequency * math.log(1 + total / self._claims_with[term])
            if term in at_the_place:
                weights[term] *= _EXPLAINED_BY_PLACE
        length = math.hypot(*weights.values())
        return {term: weight / length for term, weight in weights.items()}

    def _cosine(self, one: int, other: int) -> float:
        theirs = self._vectors[other]
        return sum(weight * theirs.get(term, 0) for term, weight in self._vectors[one].items())

    def likeness(self, one: int, other: int) -> float:
        likeness = _nearness(self._claims[one], self._claims[other])
        if likeness == 0:
            return 0
        if len(self._terms[one].whole & self._terms[other].whole) < 2:
            likeness *= _ONE_SHARED_TERM
        if self._names_its_own_place(one, other) and self._names_its_own_place(other, one):
            return 0
        return likeness * self._cosine(one, other)

    def _names_its_own_place(self, one: int, other: int) -> bool:
        """As in "SQL injection in find_user", where the other has no find_user in its words or in its code."""
        names = self._terms[one].names & _at_the_place(self._claims[one])
        return bool(names - self._terms[other].whole - _at_the_place(self._claims[other]))

    def repeats(self, new: int, earlier: int) -> float:
        """How strongly a claim repeats one from an earlier round. Zero if it does not."""
        distance = _distance(self._claims[new], self._claims[earlier])
        if distance is not None and distance <= _SAME_LINES:
            shared = self._terms[new].whole & self._terms[earlier].whole
            cosine = self._cosine(new, earlier)
            if cosine >= SAME and not shared <= _at_the_place(self._claims[new]):
                return cosine
        likeness = self.likeness(new, earlier)
        return likeness if likeness >= SAME_AS_EARLIER else 0


def _at_the_place(claim: Claim) -> set[str]:
    return set(terms_of(f"{claim.path or ''} {claim.code}").counts)


def _distance(one: Claim, other: Claim) -> int | None:
    """In lines, where both name a line of the same file."""
    if one.path and one.path == other.path and one.line and other.line:
        return abs(one.line - other.line)
    return None


def _nearness(one: Claim, other: Claim) -> float:
    """The same words about two files are two defects, each of which needs its fix."""
    if one.path and other.path and one.path != other.path:
        return 0
    distance = _distance(one, other)
    if distance is None or distance <= 10:
        return 1
    return 0.5 if distance <= 30 else 0.25


def group(claims: Sequence[Claim]) -> list[list[int]]:
    """The positions of the claims in each group. The two groups that are most alike are joined, again and again."""
    comparison = Comparison(claims)
    # With few claims there is no rival for a weak match to lose to, so more likeness is needed.
    needed = SAME * (len(claims) + 2) / max(len(claims), 1)
    groups = {position: [position] for position in range(len(claims))}
    # For each two groups, the sum of the likeness of their claims.
    sums: dict[int, dict[int, float]] = {position: {} for position in groups}
    best_first = []
    for one, other in _pairs_worth_comparing(claims):
        if likeness := comparison.likeness(one, other):
            sums[one][other] = sums[other][one] = likeness
            best_first.append((-likeness, one, other))
    heapq.heapify(best_first)

    joined = len(claims)  # the name of the next group
    while best_first and -best_first[0][0] >= needed:
        _, one, other = heapq.heappop(best_first)
        if one not in groups or other not in groups or _conflict([claims[at] for at in groups[one] + groups[other]]):
            continue
        groups[joined] = sorted(groups.pop(one) + groups.pop(other))
        sums[joined] = defaultdict(float)
        for neighbour, likeness in (*sums.pop(one).items(), *sums.pop(other).items()):
            if neighbour in groups:
                sums[joined][neighbour] += likeness
        for neighbour, total in sums[joined].items():
            sums[neighbour][joined] = total
            mean = total / (len(groups[joined]) * len(groups[neighbour]))
            heapq.heappush(best_first, (-mean, neighbour, joined))
        joined += 1
    return sorted(groups.values())


def _pairs_worth_comparing(claims: Sequence[Claim]) -> Iterator[tuple[int, int]]:
    """Those in one file, and each that names no file with every other."""
    by_path = defaultdict(list)
    for position, claim in enumerate(claims):
        by_path[claim.path].append(position)
    anywhere = by_path.pop(None, [])
    pairs = list(combinations(anywhere, 2))
    for positions in by_path.values():
        pairs += combinations(positions, 2)
        pairs += [(one, other) for one in anywhere for other in positions]
    return (pair for pair in pairs if claims[pair[0]].source != claims[pair[1]].source)


def _conflict(claims: list[Claim]) -> bool:
    sources = {claim.source for claim in claims}
    paths = {claim.path for claim in claims if claim.path}
    return len(sources) < len(claims) or len(paths) > 1
