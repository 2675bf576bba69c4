import os
import threading

import msgspec
import pytest

from lullwatch_device.system.store import FileKind, NewerStateError, Store, card


class Note(msgspec.Struct):
    version: int
    text: str


KIND = FileKind(Note, "the note", "It starts blank.", version=2)


def test_a_slow_card_holds_nobody_up_and_gets_only_the_last_of_what_waited(tmp_path):
    store, is_free, made = Store(tmp_path), threading.Event(), []
    card.submit(is_free.wait)
    for text in "abc":
        store.write_later("note", KIND, lambda text=text: made.append(text) or Note(2, text))
    assert store.read("note", KIND) is None
    is_free.set()
    store.flush()
    assert (made, store.read("note", KIND).text) == (["c"], "c")


def test_a_newer_file_is_not_replaced_even_if_it_was_never_read(tmp_path, caplog):
    (tmp_path / "note").write_text(newer := '{ "version": 3, "text": [] }')
    store = Store(tmp_path)
    with pytest.raises(NewerStateError):
        store.write("note", KIND, Note(2, "a"))
    store.write_later("note", KIND, lambda: Note(2, "a"))
    store.flush()
    assert (tmp_path / "note").read_text() == newer
    assert "newer lullwatch" in caplog.text


def test_a_link_is_replaced_and_a_pipe_is_not_waited_for(tmp_path):
    (tmp_path / "precious").write_text("kept")
    (tmp_path / "note").symlink_to("precious")
    Store(tmp_path).write("note", KIND, Note(2, "a"))
    assert (tmp_path / "precious").read_text() == "kept"
    os.mkfifo(tmp_path / "pipe")
    assert Store(tmp_path).read("pipe", KIND) is None
