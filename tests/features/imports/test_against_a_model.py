"""Adding, repeating, replacing and undoing files, beside moderators and the API, against a naive model."""

import io
from collections import Counter
from dataclasses import dataclass
from itertools import count

import pytest
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from rankings.audit import Moderator
from rankings.engine.verify import find_differences
from rankings.features.imports.importing import import_file
from rankings.features.imports.options import make_options
from rankings.features.imports.undoing import request_undo, run_undo
from rankings.rules.problems import Problem

EXAMPLES = 10
_games = count()
players, scores = st.integers(0, 2), st.sampled_from([1, 10, 100])
# A file is its rows' scores, by player.
files = st.dictionaries(players, scores, min_size=1)
names = st.sampled_from(["season.csv", "season.csv", "cup.csv"])


@dataclass(eq=False)
class Upload:
    record: object
    name: str
    rows: dict
    assertions: dict  # by play: its score, or None where it was gone from a replacement
    replaced: list
    is_active: bool = True


class Files(RuleBasedStateMachine):
    """Each player has at most one row in a file. The subclasses say what makes two rows one play."""

    api = None
    header = line = ""

    def __init__(self):
        super().__init__()
        self.board, self.game = self.api.create_board(periods=["all", "year"], teams=True), next(_games)
        self.uploads, self.voided, self.erased, self.corrected, self.api_totals = [], set(), set(), {}, Counter()

    def get_player_id(self, number):
        return f"p{number}-{self.game}"

    def get_play_key(self, player, score):
        return (player,)

    def list_active_uploads(self, name=None):
        return [upload for upload in self.uploads if upload.is_active and name in (None, upload.name)]

    def get_counting_plays(self):
        """Applies the assertions of the active uploads in order, for each file name."""
        latest_assertions = {}
        for upload in self.list_active_uploads():
            for play, score in upload.assertions.items():
                latest_assertions.pop((upload.name, play), None)
                latest_assertions[upload.name, play] = score
        plays = {play: score for (_, play), score in latest_assertions.items() if score}
        return {
            play: self.corrected.get(play, score)
            for play, score in plays.items()
            if play not in self.voided and play[0] not in self.erased
        }

    def import_rows(self, name, rows, earlier):
        lines = [self.line.format(player=self.get_player_id(player), score=score) for player, score in rows.items()]
        file = io.BytesIO("\n".join([self.header, *lines]).encode())
        outcome = import_file(self.board.slug, name, file, make_options({"earlier": earlier}), "tester")
        replaced = self.list_active_uploads(name) if earlier == "replace_all" else []
        if earlier == "replace":
            replaced_ids = {each.pk for each in outcome.checked.earlier.replaced}
            replaced = [upload for upload in self.list_active_uploads(name) if upload.record.pk in replaced_ids]
            assert replaced[-1:] == self.list_active_uploads(name)[-1:]
        assertions = {play: None for upload in replaced for play, score in upload.assertions.items() if score}
        assertions |= {self.get_play_key(player, score): score for player, score in rows.items()}
        before = self.get_counting_plays()
        self.uploads.append(Upload(outcome.record, name, rows, assertions, replaced))
        if not outcome.record:
            assert self.get_counting_plays() == before
            self.uploads.pop()

    @precondition(lambda self: self.list_active_uploads())
    @rule(data=st.data())
    def undo_upload(self, data):
        upload = data.draw(st.sampled_from(self.list_active_uploads()))
        request_undo(upload.record, Moderator("tester"), by_worker=False)
        run_undo(upload.record.pk)
        upload.is_active = False
        # What it dropped is still gone from the files that replaced it.
        later, undone = self.uploads[self.uploads.index(upload) + 1 :], [upload]
        asserted_later = {
            play for each in later if each.is_active and each.name == upload.name for play in each.assertions
        }
        for each in later:
            if any(other is replaced for other in undone for replaced in each.replaced):
                undone += [] if each.is_active else [each]
                each.assertions |= {
                    p: None
                    for p, score in upload.assertions.items()
                    if not score and p not in asserted_later and each.is_active
                }

    @rule(player=players)
    def send_a_play(self, player):
        if player not in self.erased:
            self.board.record_play(self.get_player_id(player), 1000)
            self.api_totals[player] += 1000

    @precondition(lambda self: self.get_counting_plays())
    @rule(data=st.data())
    def void_player(self, data):
        player = data.draw(st.sampled_from(sorted(self.get_counting_plays())))[0]
        self.board(
            "POST", "/voids", {"player": self.get_player_id(player), "period": "all", "reason": "x"}
        ).expect_status(200)
        self.voided |= {play for upload in self.uploads for play in upload.assertions if play[0] == player}
        del self.api_totals[player]

    @precondition(lambda self: self.get_counting_plays())
    @rule(data=st.data())
    def erase_player(self, data):
        player = data.draw(st.sampled_from(sorted(self.get_counting_plays())))[0]
        self.api("DELETE", f"/players/{self.get_player_id(player)}").expect_status(204)
        self.erased.add(player)
        del self.api_totals[player]

    @invariant()
    def check_totals(self):
        totals = Counter(self.api_totals)
        for play, score in self.get_counting_plays().items():
            totals[play[0]] += score
        actual = {player: score for _, player, score in self.board.list_rows(period="all")}
        assert actual == {self.get_player_id(player): total for player, total in totals.items()}

    def teardown(self):
        assert not list(find_differences(self.board.snapshot))


class RowsWithIds(Files):
    header, line = "id,player,score,team", "of-{player},{player},{score},red"

    @rule(name=names, rows=files, earlier=st.sampled_from([None, "replace", "replace", "replace_all"]))
    def upload_file(self, name, rows, earlier):
        try:
            self.import_rows(name, rows, earlier)
        except Problem as problem:
            assert "is taken" in problem.detail
            assert any(
                self.get_counting_plays().get((player,)) != score or self.corrected for player, score in rows.items()
            )

    @precondition(lambda self: self.get_counting_plays())
    @rule(data=st.data())
    def correct_play(self, data):
        play = data.draw(st.sampled_from(sorted(self.get_counting_plays())))
        self.board("PATCH", f"/plays/of-{self.get_player_id(play[0])}", {"score": 7, "reason": "x"}).expect_status(200)
        self.corrected[play] = 7


class DatedRows(Files):
    header, line = "player,score,played_at", "{player},{score},2020-01-01"

    def get_play_key(self, player, score):
        return (player, score)

    @rule(name=names, rows=files, earlier=st.sampled_from(["add", "replace", "replace_all"]))
    def upload_file(self, name, rows, earlier):
        # Another result of a moderated player may be a new one. `UndatedRows` has those that are corrections.
        moderated = self.erased | {play[0] for play in self.voided}
        if rows := {player: score for player, score in rows.items() if player not in moderated}:
            self.import_rows(name, rows, earlier)

    @precondition(lambda self: self.uploads)
    @rule(data=st.data())
    def repeat_upload(self, data):
        upload = data.draw(st.sampled_from(self.uploads))
        self.import_rows(upload.name, upload.rows, "add")


class UndatedRows(Files):
    """One sheet of all the players, corrected again and again."""

    header, line = "player,score", "{player},{score}"

    @rule(rows=st.fixed_dictionaries(dict.fromkeys(range(3), scores)))
    def replace_file(self, rows):
        self.import_rows("sheet.csv", rows, "replace")

    @precondition(lambda self: self.list_active_uploads())
    @rule()
    def repeat_upload(self):
        self.import_rows("sheet.csv", self.list_active_uploads()[-1].rows, None)


@pytest.mark.slow
@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("machine", [RowsWithIds, DatedRows, UndatedRows])
def test_files_give_the_totals_of_a_naive_model(api, machine, monkeypatch):
    monkeypatch.setattr(Files, "api", api)
    quick_settings = settings(
        max_examples=EXAMPLES,
        stateful_step_count=20,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(12)(machine), settings=quick_settings)
