import pytest

from rankings.rules.chosen_names import check_blocked_word, check_chosen_name
from rankings.rules.problems import Invalid

BLOCKED = ("troll", "idiot", "big nose", "дурак", "ばか", "spam*", "*あほ*", "henna")


@pytest.mark.parametrize(
    "name",
    [
        *["", " ", "\u3000", "\u3164", "\u2800\u200b", "\u0301\ufe0f", "\U000e0041", "abc\u202edef", "\u2067abc"],
        *[
            "Troll",
            "big TROLL",
            "BigTroll99",
            "x_troll_x",
            "tr0ll",
            "tro11",
            "troII",
            "t.r.o.l.l",
            "t r o l l",
            "tRoLl",
        ],
        *[
            "tróll",
            "tr\u043ell",
            "\u0422R\u041eLL",
            "ｔｒｏｌｌ",
            "ⓣⓡⓞⓛⓛ",
            "𝐭𝐫𝐨𝐥𝐥",
            "ᴛʀᴏʟʟ",
            "tro\u200bll",
            "tro\u3164ll",
        ],
        *["IDI\u041e\u0422", "1d10t", "\u0397E\u039d\u039dA", "Big  Nose", "bignose", "ДУРАК", "дypaк", "さくらtroll"],
        *["バカ", "ﾊﾞｶ", "Spammer", "どあほう"],
    ],
)
def test_names_that_hide_mislead_or_offend_are_refused(name):
    with pytest.raises(Invalid) as refusal:
        check_chosen_name(name, BLOCKED)
    assert refusal.value.code == "name_refused"


@pytest.mark.parametrize(
    "name",
    [
        "Stroller",
        "Trolls",
        "Pat Roll",
        "Troil",
        "Idiotic",
        "Big Noser",
        "ばかり",
        "Antispam",
        "さくら👩‍🚀",
        "نور",
        "!!!",
        "🙂",
    ],
)
def test_ordinary_names_pass(name):
    assert check_chosen_name(name, BLOCKED) == name


@pytest.mark.parametrize("word", ["*", "...", "a*b", "\u200b", "x" * 129])
def test_a_word_that_would_match_anything_or_nothing_cannot_be_blocked(word):
    with pytest.raises(Invalid):
        check_blocked_word(word)
