"""Registers the admin pages of award lists, and declares their contributions."""

from rankings.features.awards.admin.award_lists import iter_stale_list_alerts
from rankings.models import AwardList
from rankings.web.admin.contributions import HomeItem, MenuSection, ModelEntry

MODEL_ENTRIES = [ModelEntry(AwardList, MenuSection.COMPETITIONS, 40, viewer="view", manager="add")]
HOME_ALERTS = [HomeItem(60, "rankings.view_awardlist", iter_stale_list_alerts)]
