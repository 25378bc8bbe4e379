"""Admin pages for the words that are blocked in names set with a player token."""

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase

from rankings.features.tokens.blocked_words import add_blocked_words
from rankings.models import BlockedWord
from rankings.web.admin.base import ServiceModelAdmin, define_page, redirect_with_message
from rankings.web.admin.contributions import MenuSection, ModelEntry
from rankings.web.admin.display import build_admin_url, format_count
from rankings.web.admin.forms import Form
from rankings.web.admin.site import site


class WordsForm(Form):
    words = forms.CharField(
        widget=forms.Textarea({"rows": 12}),
        help_text="One word or phrase on each line. “troll” refuses Troll, tr0ll and BigTroll99, and lets Stroller "
        "pass. With a * at an end it also matches inside words: “*troll*” refuses Stroller too.",
    )


@admin.register(BlockedWord, site=site)
class BlockedWordAdmin(ServiceModelAdmin):
    introduction = (
        "Players cannot give themselves a name that holds one of these, in any letter case or with look-alike letters. "
        "Names that they already have stay, and names from your own servers are not checked."
    )
    add_label = "Block words"
    list_display = ("word",)
    search_fields = ("word",)
    ordering = ("word",)

    def create_object(self, request: HttpRequest) -> HttpResponseBase:
        form = WordsForm(request)

        def save() -> HttpResponse:
            added_count = add_blocked_words(form.cleaned_data["words"].splitlines())
            return redirect_with_message(
                request, f"Blocked {format_count(added_count, 'new word')}.", build_admin_url(BlockedWord)
            )

        return self.run_form(request, self.add_label, None, form, save, submit="Block")

    @define_page("Delete", "rankings.delete_blockedword")
    def delete(self, request: HttpRequest, word: BlockedWord) -> HttpResponseBase:
        return self.confirm_deletion(request, word, word.delete, "Players can then use it in their names.")


MODEL_ENTRIES = [ModelEntry(BlockedWord, MenuSection.PLAYERS, 70, viewer="view", moderator="add delete")]
