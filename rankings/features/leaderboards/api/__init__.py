from django.urls import path

from rankings.features.leaderboards.api import reads, streams

OPENAPI_TAGS = {"Rankings": "Tops, pages, ranks and friends, in any period."}
PATH_PARAMETERS = {
    "slug": "The board's slug.",
    "player": "The player's id, percent-encoded. With `of=teams`, the team's.",
    "team": "The team's id, percent-encoded.",
}

urlpatterns = [
    path("boards/<str:slug>/players/<path:player>", reads.PlayerRankView.as_view()),
    path("boards/<str:slug>/entries", reads.EntriesView.as_view()),
    path("boards/<str:slug>/rank", reads.ScoreRankView.as_view()),
    path("boards/<str:slug>/borders", reads.BordersView.as_view()),
    path("boards/<str:slug>/stream", streams.StreamView.as_view()),
    path("boards/<str:slug>/periods", reads.PeriodsView.as_view()),
    path("boards/<str:slug>/teams/<path:team>", reads.MembersView.as_view()),
]
