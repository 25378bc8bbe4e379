"""The endpoints for one player across all boards."""

from typing import Annotated, Any

from django.urls import path
from msgspec import UNSET, Meta, Struct

from players.aliases import get_canonical_id
from players.models import Player
from rankings.auth.keys import ADMIN
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.read.entries import Entry
from rankings.engine.read.ranks import find_player_rank
from rankings.engine.sql.outages import should_serve_unchecked
from rankings.engine.write.name_permissions import check_can_set_name
from rankings.features.players import service as player_moderation
from rankings.features.players.erasure import erase_player
from rankings.features.players.export import export_player
from rankings.features.players.merging import merge_players
from rankings.features.players.service import get_named_players
from rankings.models import Play
from rankings.rules.problems import Forbidden, Invalid
from rankings.rules.shapes import BoardSlug, ListTotal, PeriodName, PlayerId, PlayerName, describe_field
from rankings.rules.text import check_id
from rankings.web.api.access import AdminKey, UnrestrictedKey, WriteKey
from rankings.web.api.base import ApiView, define_operation
from rankings.web.api.parsing import PageQuery, Query
from rankings.web.api.ranking_shapes import RankingQuery, RankingReply

_NAME_LOCKED_DESCRIPTION = "While it is locked, only an admin key can change the name, and plays' names are ignored."


class AcrossQuery(RankingQuery, frozen=True, kw_only=True):
    board: Annotated[
        tuple[str, ...], Meta(min_length=1, max_length=100), describe_field("A board's slug. Repeat it for each.")
    ]


class StandingOnBoard(Struct):
    board: BoardSlug
    period: PeriodName
    total: Annotated[int, describe_field("How many are ranked on the board.")]
    entry: Annotated[Entry | None, describe_field("Null where the player is not ranked.")]


class Across(RankingReply):
    player: PlayerId
    name: PlayerName
    standings: Annotated[list[StandingOnBoard], describe_field("One for each board asked for, in that order.")]


class PlayerChange(Struct, forbid_unknown_fields=True):
    name: Annotated[
        str | None,
        describe_field("A new display name, up to 128 characters. Plays that carry the replaced one leave it alone."),
    ] = None
    name_locked: Annotated[bool | None, describe_field(_NAME_LOCKED_DESCRIPTION)] = None
    hidden: Annotated[
        bool | None, describe_field("A hidden player's plays are kept and count nowhere, teams included.")
    ] = None
    reason: Annotated[str, describe_field("Why, for the moderation record. Up to 1,000 characters.")] = ""


class PlayerMerge(Struct, forbid_unknown_fields=True):
    player: Annotated[
        str | int, describe_field("The id that is given up. Its later plays and tokens count for the other.")
    ]
    into: Annotated[str | int, describe_field("The id that stays. It need not have played yet.")]
    reason: Annotated[str, describe_field("Why, for the moderation record. Up to 1,000 characters.")] = ""


class ErasureQuery(Query, frozen=True, kw_only=True):
    reason: Annotated[str, describe_field("Why, for the moderation record. Up to 1,000 characters.")] = ""


class ShownPlayer(Struct):
    player: PlayerId
    name: PlayerName
    hidden: Annotated[bool, describe_field("A hidden player's plays are kept and count nowhere, teams included.")]
    name_locked: Annotated[bool, describe_field(_NAME_LOCKED_DESCRIPTION)]


class PlayersQuery(PageQuery, frozen=True, kw_only=True):
    hidden: Annotated[bool, describe_field("Must be `true`: only the hidden are listed.")]


class Players(Struct):
    total: ListTotal
    players: Annotated[list[ShownPlayer], describe_field("This page of them, by id.")]


def _serialize_player(player: Player) -> ShownPlayer:
    return ShownPlayer(player.pk, str(player), player.hidden, player.name_locked)


class PlayersView(ApiView):
    @define_operation("list_players", AdminKey, UnrestrictedKey)
    def get(self, query: PlayersQuery) -> Players:
        """List the hidden players."""
        if not query.hidden:
            raise Invalid("hidden", "must be `true`, since only the hidden are listed.")
        hidden = get_named_players().filter(hidden=True).order_by("pk")
        return Players(hidden.count(), [_serialize_player(player) for player in self.paginate_rows(hidden)])


class PlayerView(ApiView):
    @define_operation("get_standings", hot=True)
    def get(self, player: str, query: AcrossQuery) -> Across:
        """A player's standing on several boards. `entry` is null where they are not ranked."""

        def read_standing(board: BoardSnapshot) -> StandingOnBoard:
            selection = query.get_selection(board)
            total, entry, _ = find_player_rank(selection, player)
            refolding[board.id] = selection.refolding
            return StandingOnBoard(board.slug or "", selection.period.name, total, entry)

        check_id("player", player)
        refolding: dict[int, bool] = {}
        standings = [self.run_with_board(slug, read_standing) for slug in query.board]
        name = next((board_standing.entry.name for board_standing in standings if board_standing.entry), player)
        return Across(
            player,
            name,
            standings,
            unchecked=should_serve_unchecked() or UNSET,
            refolding=any(refolding.values()) or UNSET,
        )

    @define_operation("change_player", WriteKey)
    def patch(self, player: str, body: PlayerChange) -> ShownPlayer:
        """Rename a player or, with an admin key that is not tied to boards, hide them or lock their name.

        A player can be hidden before their first play.
        """
        assert self.caller
        boards, is_admin = self.caller.boards, self.caller.level >= ADMIN
        for field in ("hidden", "name_locked"):
            if getattr(body, field) is not None and not (is_admin and boards is None):
                raise Forbidden("needs an admin key that is not tied to boards.", field=field)
        player = get_canonical_id(check_id("player", player))
        if boards is not None and not Play.objects.filter(board_id__in=boards, player_id=player).exists():
            raise Forbidden("This key is tied to boards that the player has not played on.")
        if body.name is None and body.hidden is None and body.name_locked is None:
            raise Invalid(None, "Say what changes: `name`, `name_locked` or `hidden`.")
        if body.name is not None:
            check_can_set_name(player, boards)
        changed = player_moderation.update_player(
            player,
            self.get_moderator(body.reason),
            name=body.name,
            hidden=body.hidden,
            name_locked=body.name_locked,
            by_admin=is_admin,
        )
        return _serialize_player(changed)

    @define_operation("erase_player", AdminKey, UnrestrictedKey, status=204)
    def delete(self, player: str, query: ErasureQuery) -> None:
        """Erase a player and their plays for good."""
        erase_player(player, self.get_moderator(query.reason))


class PlayerMergesView(ApiView):
    @define_operation("merge_players", AdminKey, UnrestrictedKey)
    def post(self, body: PlayerMerge) -> ShownPlayer:
        """Move all that is one player's to another, on every board. It cannot be undone, and is safe to repeat."""
        return _serialize_player(merge_players(str(body.player), str(body.into), self.get_moderator(body.reason)))


class PlayerDataView(ApiView):
    @define_operation("export_player", AdminKey, UnrestrictedKey)
    def get(self, player: str) -> dict[str, Any]:
        """All that is held on one player: plays, standings, awards and moderation."""
        return export_player(player)


OPENAPI_TAGS = {"Players": "One player, across boards."}

urlpatterns = [
    path("players", PlayersView.as_view()),
    path("players/<path:player>", PlayerView.as_view()),
    path("player-merges", PlayerMergesView.as_view()),
    path("player-data/<path:player>", PlayerDataView.as_view()),
]
