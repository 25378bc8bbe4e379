import pytest

from rankings.rules.mentions import MentionMatcher, is_distinctive_name


@pytest.mark.parametrize(
    ("name", "text", "blanked"),
    [
        ("mk77", "Alt account of MK77, not mk777", "Alt account of …, not mk777"),
        ("mk77", "これはｍｋ７７の別垢です", "これは…の別垢です"),
        ("山田 太郎", "山田太郎さんと山田　太郎", "…さんと…"),
        ("サクラ", "さくらちゃん", "…ちゃん"),
        ("Marta Nowak", "marta_nowak-final.csv", "…-final.csv"),
        ("Zoë Strauß", "Zoe Strauss, ZOË STRAUß", "…, …"),
        ("Ana", "Ana's banana", "…'s banana"),
        ("a.b*[c]", "a.b*[c] and axbbc", "… and axbbc"),
        ("!!!", "why !!!", "why …"),
        ("C++", "C++ got a C", "… got a C"),
        ("3", "round-3.csv: 3 plays by player 3, not player 33", "round-3.csv: 3 plays by player …, not player 33"),
        ("2026", "2026 cheated on 2026-08-21, by 2026.5", "… cheated on 2026-08-21, by 2026.5"),
        ("林", "林業", "林業"),
        ("", "Anything", "Anything"),
    ],
)
def test_only_mentions_are_redacted(name, text, blanked):
    mentions = MentionMatcher([name])
    assert (mentions.redact_text(text), mentions.matches_text(text)) == (blanked, blanked != text)


def test_someone_elses_name_stays():
    assert MentionMatcher(["mk77"]).redact_text("mk77_alt is mk77", others=["mk77_alt"]) == "mk77_alt is …"


def test_a_word_or_a_number_could_be_anything():
    names = ["mk77", "Marta Nowak", "山田", "Final", "2026", "3"]
    assert [name for name in names if is_distinctive_name(name)] == names[:3]
