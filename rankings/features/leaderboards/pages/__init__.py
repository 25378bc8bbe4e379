from django.urls import path

from rankings.features.leaderboards.pages import views

urlpatterns = [
    path("", views.render_front, name="front"),
    path("boards/<slug>/", views.render_board, name="board"),
    path("boards/<slug>/archive", views.render_archive, name="archive"),
    path("boards/<slug>/access", views.check_access, name="access"),
    path("boards/<slug>/embed", views.render_embed, name="embed"),
    path("boards/<slug>/tv", views.render_tv, name="tv"),
    path("boards/<slug>/standing", views.render_standing, name="standing"),
    path("boards/<slug>/players/<path:player>", views.render_player, name="player"),
]
