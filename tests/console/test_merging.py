import random

import pytest

from rulestream.console.editing.merging import merge


def text(letters):
    markers = {"<": "<<<<<<< yours", "=": "=======", ">": ">>>>>>> theirs"}
    return "".join(f"{markers.get(letter, letter)}\n" for letter in letters)


@pytest.mark.parametrize(
    ("original", "yours", "theirs", "merged"),
    [
        ("abc", "Abc", "abC", "AbC"),
        ("abc", "bc", "abcd", "bcd"),
        ("abc", "aBc", "aBcd", "aBcd"),
        ("abc", "aXc", "aYc", "a<X=Y>c"),
        ("abc", "ac", "aYc", "a<=Y>c"),
        ("a", "aX", "aY", "a<X=Y>"),
        ("", "X", "Y", "<X=Y>"),
        (None, "abc", "acd", "a<b=>c<=d>"),
    ],
)
def test_changes_are_joined_and_collisions_are_marked(original, yours, theirs, merged):
    assert merge(original and text(original), text(yours), text(theirs)) == text(merged)


def test_no_line_that_either_added_is_lost_and_a_change_by_one_is_taken_whole():
    dice = random.Random(1)

    def changed(lines, new):
        lines = [line for line in lines if dice.random() < 0.8]
        for letter in new:
            lines.insert(dice.randint(0, len(lines)), letter)
        return text(lines)

    for _ in range(300):
        lines = dice.choices("abcd", k=dice.randint(0, 12))
        original, yours, theirs = text(lines), changed(lines, "WX"), changed(lines, "YZ")
        assert sorted(filter(str.isupper, merge(original, yours, theirs).split("\n"))) == list("WXYZ")
        assert merge(original, yours, original) == merge(original, original, yours) == yours
