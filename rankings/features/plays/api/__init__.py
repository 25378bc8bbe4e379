from django.urls import path

from rankings.features.plays.api import multi_board, plays

OPENAPI_TAGS = {
    "Plays": "Who scored what, and when.",
    "Events": "One result on several boards, teams' members, and history.",
}
PATH_PARAMETERS = {"play_id": "The play's `id`, percent-encoded."}

urlpatterns = [
    path("boards/<str:slug>/plays", plays.PlaysView.as_view()),
    path("plays", multi_board.MultiBoardPlaysView.as_view()),
]
