from rankings.registry import collect_items

app_name = "pages"

urlpatterns = collect_items("pages", "urlpatterns")
