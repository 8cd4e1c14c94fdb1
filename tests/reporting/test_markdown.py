import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from madp_audit.reporting.rendering import markdown_code, markdown_table, markdown_text

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [*"\\`*_[]()<>|&~#!-+=:. 1a\n\t\r", "```", "&amp;", "<b>", "---", "    ", "1. ", "\x1b", "\u202e"]
markup = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


def texts(source):
    """The text of each paragraph or cell, which must hold no markup."""
    lines = [token.children for token in PARSER.parse(source) if token.type == "inline"]
    assert {child.type for line in lines for child in line} <= {"text"}
    return ["".join(child.content for child in line) for line in lines]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(markup.filter(lambda text: text.isprintable() and text.strip()))
@example("1. first")
@example("![x](javascript:alert(1))")
def test_text_reads_back_as_it_was_written(text):
    assert PARSER.parse(markdown_text(text))[0].type == "paragraph_open"
    assert texts(markdown_text(text)) == [text.strip()]


@settings(derandomize=True, deadline=None)
@given(markup)
def test_no_cell_can_move_its_neighbour(text):
    assert texts(markdown_table(["a", "b"], [[text, "last"]]))[3:] == ["last"]


@settings(derandomize=True, deadline=None)
@given(markup)
@example("```\n# heading")
def test_nothing_closes_a_code_block(text):
    assert [token.type for token in PARSER.parse(markdown_code(text))] == ["fence"]


@pytest.mark.parametrize(
    ("text", "escaped"),
    [("https://a.example", r"https\://a.example"), ("www.a.example", r"www\.a.example"), ("$x$", r"\$x\$")],
)
def test_bare_links_and_formulas_stay_text(text, escaped):
    assert markdown_text(text) == escaped


def test_control_characters_are_spelled_out():
    assert texts(markdown_text("a\x1b[31m\u202eb")) == [r"a\x1b[31m\u202eb"]
