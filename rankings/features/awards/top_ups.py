"""Comparing a revision's tiers with the period's claims, to find the top-ups that it needs."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import batched, count
from typing import NamedTuple

import msgspec
from django.db.models import BigIntegerField, Exists, ExpressionWrapper, F, OuterRef, QuerySet

from rankings.engine.read.selection import Selection
from rankings.features.awards.assignments import TierAssignment
from rankings.models import Award, AwardList, Claim
from rankings.models.fields import get_packed_range
from rankings.rules.awards import AwardIds, get_top_up_id, normalize_scope
from rankings.rules.problems import Conflict
from rankings.rules.tiers import Tier
from rankings.rules.top_ups import Payment, TopUp, TopUpMode, compute_top_up, is_underpaid

BATCH_SIZE = 900

type EntrantKey = tuple[str, str]  # a normalized scope and an entrant
type TopUpsById = dict[str, TopUp]


class Account(NamedTuple):
    """An entrant's award in one ranking, with all distinct claims that the entrant has made there."""

    assignment: TierAssignment
    award_id: str
    tier: Tier
    payments: list[Payment]
    is_underpaid: bool

    def list_top_ups(self, mode: TopUpMode | None) -> TopUpsById:
        """Returns the claimed top-ups, which every later revision keeps, and then the one that `mode` adds."""
        top_ups = {
            payment.award_id: msgspec.structs.replace(payment.top_up, award_id=self.award_id)
            for payment in self.payments
            if payment.top_up
        }
        if mode and self.is_underpaid and (top_up := compute_top_up(mode, self.award_id, self.tier, self.payments)):
            ids = (get_top_up_id(self.award_id, number) for number in count(1))
            top_ups[next(top_up_id for top_up_id in ids if top_up_id not in top_ups)] = top_up
        return top_ups


class TopUpsRequired(Conflict):
    code = "top_ups_required"

    def __init__(self, accounts: Sequence[Account]) -> None:
        detail = f"is required, since claimed awards would get a better tier: {len(accounts):,} in all."
        super().__init__(f"{detail} Choose `difference`, `full` or `none`.", field="top_ups")
        self.accounts = accounts


class PeriodClaims:
    """The claims on all revisions of one period's awards."""

    def __init__(self, board_id: int, board_uid: str, period: str, season_uid: str) -> None:
        self.rows = Claim.objects.filter(board_id=board_id, period=period, season_uid=season_uid)
        self.ids = AwardIds.for_period(board_uid, period, season_uid)

    @classmethod
    def from_selection(cls, selection: Selection) -> PeriodClaims:
        board, period = selection.board, selection.period
        return cls(board.id, board.uid, period.name, board.get_season_uid(period))

    @classmethod
    def from_list(cls, award_list: AwardList) -> PeriodClaims:
        return cls(award_list.board_id, award_list.board.uid, award_list.period, award_list.season_uid)

    def get_payments(self, entrants: Collection[str]) -> dict[EntrantKey, list[Payment]]:
        """Returns the distinct claims of `entrants`, oldest first. A merge's copies of a claim count once."""
        rows = self.rows.filter(player__in=entrants).values_list(
            "claimed_at", "award_id", "original_id", "scope", "player", "tier", "reward", "top_up", "claim_id", "rank"
        )
        distinct: dict[EntrantKey, dict[object, Payment]] = defaultdict(dict)
        for claimed_at, award_id, original_id, scope, entrant, tier, reward, top_up, claim_id, rank in sorted(rows):
            # Claims stored before `original_id` existed are deduplicated by their other columns.
            identity = original_id or (claimed_at, claim_id, rank, tier)
            payment = Payment(
                award_id, tier or "", msgspec.json.decode(reward or "null"), TopUp.from_json(top_up) if top_up else None
            )
            distinct[normalize_scope(scope), entrant].setdefault(identity, payment)
        return {key: list(payments.values()) for key, payments in distinct.items()}

    def find_accounts(self, tiers: Sequence[Tier], assignments: Iterable[TierAssignment]) -> Iterator[Account]:
        """Yields the accounts, among `assignments`, that are underpaid or have a claimed top-up."""
        if not self.rows.exists():
            return
        for batch in batched(assignments, BATCH_SIZE, strict=False):
            payments_by_key = self.get_payments({assignment.entrant for assignment in batch})
            for assignment in batch:
                if not (payments := payments_by_key.get((normalize_scope(assignment.scope), assignment.entrant))):
                    continue
                underpaid = is_underpaid(tiers, assignment.tier, assignment.scope, payments)
                if underpaid or any(payment.top_up for payment in payments):
                    yield Account(
                        assignment,
                        self.ids.derive_id(assignment.scope, assignment.entrant),
                        tiers[assignment.tier],
                        payments,
                        underpaid,
                    )


def filter_awards(award_list: AwardList, entrants: Collection[str]) -> QuerySet[Award]:
    """Returns the rows of `entrants` in `award_list`. `key` is unindexed, so the planner uses `award_by_player`."""
    awards = Award.objects.alias(key=ExpressionWrapper(F("pk") + 0, BigIntegerField()))
    return awards.filter(player__in=entrants, key__range=get_packed_range(award_list.pk))


def find_stored_accounts(award_list: AwardList, entrants: Collection[str]) -> Iterator[Account]:
    """Runs `find_accounts` on the awards that `award_list` stores for `entrants`."""
    claims = PeriodClaims.from_list(award_list)
    for batch in batched(entrants, BATCH_SIZE, strict=False):
        rows = filter_awards(award_list, batch).filter(top_up=None)
        assignments = map(TierAssignment._make, rows.values_list("scope", "rank", "player", "score", "tier"))
        yield from claims.find_accounts(award_list.tiers, assignments)


def filter_top_ups(award_list: AwardList) -> QuerySet[Award]:
    return Award.objects.filter(pk__range=get_packed_range(award_list.pk), top_up__isnull=False)


def has_same_top_ups(award_list: AwardList, accounts: Iterable[Account], mode: TopUpMode | None) -> bool:
    """Returns whether the unclaimed top-ups in `award_list` are exactly those that `mode` gives `accounts`."""
    unclaimed = filter_top_ups(award_list).exclude(Exists(Claim.objects.filter(pk=OuterRef("public_id"))))
    stored = {
        (scope, entrant): TopUp.from_json(top_up or "")
        for scope, entrant, top_up in unclaimed.values_list("scope", "player", "top_up")
    }
    expected = {
        (account.assignment.scope, account.assignment.entrant): top_up
        for account in accounts
        if mode and account.is_underpaid
        if (top_up := compute_top_up(mode, account.award_id, account.tier, account.payments))
    }
    return stored.keys() == expected.keys() and all(
        (top_up.reward, top_up.claim_count) == (expected[key].reward, expected[key].claim_count)
        for key, top_up in stored.items()
    )
