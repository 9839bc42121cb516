"""The parsers that are kept on disk."""

import lark
import pytest

from minerule_sql.syntax import parser_cache


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(parser_cache, "FOLDER", tmp_path / "__pycache__" / "lark")
    return parser_cache.FOLDER


def is_built(word="a"):
    """Asks for a parser of one word, checks it, and tells whether it had to be built."""
    grammar, built = f'!start: "{word}"', []

    def build():
        built.append(word)
        return lark.Lark(grammar, parser="lalr")

    assert parser_cache.cached("start", grammar, build).parse(word).children == [word]
    return bool(built)


def test_each_grammar_is_built_once(folder):
    assert [is_built(word) for word in "aabba"] == [True, False, True, False, False]


def test_a_damaged_file_is_replaced(folder):
    is_built()
    [file] = folder.iterdir()
    file.write_bytes(file.read_bytes()[:50])
    assert [is_built(), is_built()] == [True, False]


def test_a_folder_that_others_can_write_is_not_read(folder):
    is_built()
    folder.chmod(0o777)
    assert is_built()


def test_a_folder_that_cannot_be_made_is_done_without(folder):
    folder.parent.touch()
    assert [is_built(), is_built()] == [True, True]
