from django.urls import path

from rankings.features.scorekeeper.pages import views

urlpatterns = [
    path("scorekeeper/", views.render_page, name="scorekeeper"),
    path("scorekeeper/players", views.suggest_players, name="scorekeeper-players"),
]
