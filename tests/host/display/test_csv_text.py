import csv

from lullwatch_host.display.csv_text import csv_bytes


def test_text_stays_text_and_numbers_stay_numbers():
    row = ["=1+1", " @x", 'a,"b"\nc', -1.5, float("nan"), None, True]
    text = csv_bytes(["-name"], [row]).decode()
    assert list(csv.reader(text.splitlines(keepends=True))) == [
        ["'-name"],
        ["'=1+1", "' @x", 'a,"b"\nc', "-1.5", "", "", "1"],
    ]


def test_only_a_file_that_excel_would_garble_gets_the_mark_of_utf_8():
    assert csv_bytes(["name"], [["Süd"]]) == b"\xef\xbb\xbfname\nS\xc3\xbcd\n"
    assert csv_bytes(["name"], [["South"]]) == b"name\nSouth\n"
