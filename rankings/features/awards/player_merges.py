"""Updating finalized awards and claims when one player is merged into another.

An award keeps its id, which was derived from its player's id at finalization. One ranking can therefore pay a
merged
player under several award ids, and a claim is copied to each of them.
"""

from collections import defaultdict
from operator import attrgetter

from django.db.models import BigIntegerField, ExpressionWrapper, F, QuerySet

from players.models import Player
from rankings.engine.write.board_transaction import open_board_transaction
from rankings.features.awards.claims import copy_claim
from rankings.features.awards.lists import attach_lists
from rankings.features.awards.top_ups import PeriodClaims, filter_awards, find_stored_accounts
from rankings.models import Award, AwardList, Claim, ListState
from rankings.models.fields import get_packed_range
from rankings.rules.awards import AwardIds, normalize_scope
from rankings.rules.scopes import TEAMS
from rankings.rules.top_ups import TopUp


def merge_awards(source_id: str, target_id: str) -> None:
    """Reassigns awards and claims to `target_id`. If one ranking pays both players, the better award stays."""
    awards, claims = Award.objects.exclude(scope=TEAMS.text), Claim.objects.exclude(scope=TEAMS.text)
    periods = {
        (award_list.board_id, award_list.period)
        for award_list, _ in attach_lists(list(awards.filter(player=source_id)))
    }
    periods.update(claims.filter(player=source_id).values_list("board_id", "period"))
    award_count = awards.filter(player=source_id).update(player=target_id)
    claim_count = claims.filter(player=source_id).update(player=target_id)
    if not (award_count or claim_count):
        return
    ids_in_use: dict[str, set[str]] = defaultdict(set)  # by the id that a new revision would give
    seen_keys: set[tuple[int, str]] = set()
    award_lists: dict[int, AwardList] = {}
    for award_list, award in attach_lists(list(awards.filter(player=target_id, top_up=None).order_by("pk"))):
        if award_list.state == ListState.CURRENT and (award_list.board_id, award_list.period) in periods:
            award_lists[award_list.pk] = award_list
        award_ids = AwardIds.for_period(award_list.board.uid, award_list.period, award_list.season_uid)
        canonical_award_id = award_ids.derive_id(award.scope, target_id)
        ids_in_use[canonical_award_id].add(award.public_id or canonical_award_id)
        if (award_list.pk, canonical_award_id) in seen_keys:
            redact_awards(Award.objects.filter(pk=award.pk))
        seen_keys.add((award_list.pk, canonical_award_id))
    for claim in claims.filter(player=target_id, top_up=None).select_related("board").order_by("claimed_at", "pk"):
        award_ids = AwardIds.for_period(claim.board.uid, claim.period, claim.season_uid)
        canonical_award_id = award_ids.derive_id(claim.scope, target_id)
        copy_claim(claim, {canonical_award_id, *ids_in_use[canonical_award_id]})
    for award_list in sorted(award_lists.values(), key=attrgetter("board_id")):
        with open_board_transaction(award_list.board_id, include_deleted=True) as board_tx:
            _update_top_ups(award_list, target_id)
            board_tx.bump_revision()  # readers cache the list's tiers and `stale`


def redact_awards(awards: QuerySet[Award]) -> None:
    """Clears the fields of `awards`. Skips team awards, since a team may have the same id as a player."""
    awards.exclude(scope=TEAMS.text).update(public_id=None, scope="", player="", rank=0, score=0, top_up=None)


def _update_top_ups(award_list: AwardList, player: str) -> None:
    """Withdraws the unclaimed top-ups that a merge has outdated, and marks the list stale if `player` is underpaid."""
    rows = list(filter_awards(award_list, [player]).exclude(scope=TEAMS.text))
    award_ids = {award.public_id for award in rows}
    payments_by_key = PeriodClaims.from_list(award_list).get_payments([player])
    scopes_with_top_up = set()
    for award in rows:
        if not award.top_up:
            continue
        top_up, payments = (
            TopUp.from_json(award.top_up),
            payments_by_key.get((normalize_scope(award.scope), player), []),
        )
        if any(payment.award_id == award.public_id for payment in payments):
            continue
        if top_up.award_id in award_ids and top_up.claim_count == len(payments):
            scopes_with_top_up.add(award.scope)
        else:
            redact_awards(Award.objects.filter(pk=award.pk))
    underpaid_scopes = {
        account.assignment.scope for account in find_stored_accounts(award_list, [player]) if account.is_underpaid
    }
    if underpaid_scopes - scopes_with_top_up - {TEAMS.text}:
        AwardList.objects.filter(pk=award_list.pk).update(needs_top_ups=True, stale=True)


def apply_player_merges(list_id: int) -> None:
    """Moves the awards of a newly written list whose players have been merged since its snapshot was taken."""
    merged_players = Player.objects.filter(merged_into__isnull=False)
    # The unindexed expression makes the planner use the player index: most lists have more rows than merged players.
    awards = Award.objects.alias(key=ExpressionWrapper(F("pk") + 0, BigIntegerField()))
    merged_awards = awards.filter(player__in=merged_players.values("pk"), key__range=get_packed_range(list_id)).exclude(
        scope=TEAMS.text
    )
    for source_id, target_id in merged_players.filter(
        pk__in=set(merged_awards.values_list("player", flat=True))
    ).values_list("pk", "merged_into"):
        merge_awards(source_id, target_id)
