import csv
import io
import json
import os
import re
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command

from reviewhub.audit import stored, trail
from reviewhub.core import progress
from reviewhub.runtime.basics.actors import Actor
from tests.audit import outsider
from tests.audit.conftest import PERSON, audit, write

ROOT = Path(__file__).parents[2]
FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", "  =1", "'quoted", "＝1"]


@pytest.fixture
def awkward(five_events):
    for name in FORMULAS:
        write(actor=Actor("person", "2", name), team="other", subject='a,"b"\n\u2028\0')
    write(detail={"long": "😀" * 100 + "=" * 40_000})
    audit("erase", 2, "--reason", "Asked to")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "export"


def test_the_documented_format_is_enough_to_verify_an_export(awkward):
    export = audit("export")
    assert outsider.intact(export)
    assert not outsider.intact(export.replace("café 3", "café 9"))


def test_the_documented_example_verifies_with_no_database(path, tmp_path):
    example = re.search(
        r"```json\n(.*?)```", (ROOT / "docs/leads/proof.md").read_text("utf-8"), re.S
    )[1]
    assert outsider.intact(example)
    path.write_text(example, "utf-8")
    environment = {**os.environ, "REVIEWHUB_HOME": str(tmp_path / "home"), "DATABASE_URL": ""}
    done = subprocess.run(
        [sys.executable, ROOT / "manage.py", "audit", "verify", path],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert "intact: 1 event." in done.stdout, done.stderr
    assert not any(file.stat().st_size for file in tmp_path.rglob("*.sqlite*"))


@pytest.mark.parametrize("kind", ["jsonl", "csv"])
def test_an_export_verifies_without_a_query(awkward, anchor, path, kind, django_assert_num_queries):
    audit("export", "--format", kind, "-o", path)
    with django_assert_num_queries(0):
        assert "14 events, 1 with the detail erased" in audit("verify", path, "--anchor", anchor)


def test_csv_is_safe_to_open_in_a_spreadsheet(awkward, tmp_path):
    audit("export", "-o", tmp_path / "trail.csv")
    raw = (tmp_path / "trail.csv").read_bytes()
    assert raw.startswith(b"\xef\xbb\xbfseq,at,")
    rows = list(csv.DictReader(io.StringIO(raw.decode("utf-8-sig"), newline="")))
    assert [row["actor_name"] for row in rows[5:12]] == [f"'{name}" for name in FORMULAS]
    cells = [cell for row in rows for cell in row.values()]
    assert not any(cell.startswith("=") for cell in cells)
    assert max(len(cell.encode("utf-16-le")) // 2 for cell in cells) < 32_767


@pytest.mark.parametrize("kind", ["jsonl", "csv"])
@pytest.mark.parametrize(
    ("edit", "seq"),
    [
        (lambda rows: [row.replace("café 3", "café 9") for row in rows], 3),
        (lambda rows: [row.replace("request:3", "request:9") for row in rows], 3),
        (lambda rows: rows[:-3] + rows[-2:], 3),
        (lambda rows: [*rows[:-3], rows[-2], rows[-3], rows[-1]], 3),
        (lambda rows: [*rows, rows[-1]], 5),
        (lambda rows: rows[:-1], 5),
    ],
    ids=["detail", "subject", "deleted", "reordered", "doubled", "cut"],
)
def test_an_edited_export_names_its_first_bad_event(anchor, path, kind, edit, seq):
    path.write_text("\n".join(edit(audit("export", "--format", kind).splitlines())), "utf-8")
    with pytest.raises(CommandError, match=f"broken at event {seq}:"):
        audit("verify", path, "--anchor", anchor)


def test_a_filtered_export_passes_only_a_partial_check(awkward, path):
    audit("export", "--since", json.loads(audit("export").splitlines()[5])["at"], "-o", path)
    assert "9 events" in audit("verify", path, "--partial")
    with pytest.raises(CommandError, match="event 1: it is missing"):
        audit("verify", path)
    path.write_bytes(path.read_bytes().replace(b"SUM", b"MAX"))
    with pytest.raises(CommandError, match="event 9:"):
        audit("verify", path, "--partial")


def test_an_export_can_be_limited_by_time(five_events):
    at = json.loads(audit("export").splitlines()[2])["at"]
    assert len(audit("export", "--since", at).splitlines()) == 3
    assert len(audit("export", "--until", at).splitlines()) == 2
    with pytest.raises(CommandError, match="'01/02/2030' is not a time"):
        audit("export", "--since", "01/02/2030")


def test_an_export_says_which_days_it_wrote(five_events):
    day = json.loads(audit("export").splitlines()[0])["at"][:10]

    def export(*flags):
        rows, said = io.StringIO(), io.StringIO()
        call_command("audit", "export", *flags, stdout=rows, stderr=said)
        return len(rows.getvalue().splitlines()), said.getvalue()

    count, said = export("--until", day)
    assert (count, f"not including {day}T00:00:00Z. That leaves out {day}" in said) == (0, True)
    count, said = export("--day-from", day, "--day-to", day)
    assert (count, f"Wrote 5 events, from {day}T00:00:00Z, up to" in said) == (5, True)
    assert "No event names that team" in export("--team", "Default")[1]
    with pytest.raises(CommandError, match="is not a date like"):
        export("--day-to", f"{day}T09:00")


def test_no_cell_is_a_formula_where_semicolons_separate_them(db, path):
    for name in ("x;=1+1", 'x; "@SUM(A1)', "x;'=1", "x;;-1;+1"):
        write(tool=name, detail={"text": name})
    text = audit("export", "--format", "csv")
    cells = [cell for row in csv.reader(text.splitlines(), delimiter=";") for cell in row]
    assert [cell for cell in cells if re.match(r"[\s\"]*[=+@-]", cell)] == []
    for saved in (text, text.replace(";'", ";")):  # the second is as version 0.1 wrote it
        path.write_text(saved)
        assert "intact: 4 events" in audit("verify", path)


@pytest.mark.parametrize("kind", ["jsonl", "csv"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-16-le"])
def test_files_load_as_windows_saves_them(anchor, path, kind, encoding):
    export = audit("export", "--format", kind).lstrip("\ufeff").replace("\r\n", "\n")
    path.write_text(export + "\n", encoding, newline="\r\n")
    anchor.write_text(f"# Monday\n\n {audit('head').upper()}", encoding, newline="\r\n")
    assert "anchored up to event 5" in audit("verify", path, "--anchor", anchor)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda raw: b"", "is empty"),
        (lambda raw: raw[:-20], "line 5: expected one whole event"),
        (lambda raw: raw.decode().encode("cp1252"), "line 1: not UTF-8"),
        (lambda raw: raw.replace(b'"hash"', b'"hush"'), "line 1: the event has no hash"),
        (lambda raw: raw.replace(b'{"seq":2,', b'{"team":"x","seq":2,'), "line 2: .* twice"),
        (lambda raw: raw.replace(b'"seq":2', b'"seq":-2'), "line 2: seq should be a whole"),
        (lambda raw: b"name,age\n", "not an audit export"),
    ],
)
def test_an_unreadable_export_names_its_problem(five_events, path, spoil, message):
    path.write_bytes(spoil(audit("export").encode()))
    with pytest.raises(CommandError, match=message):
        audit("verify", path)


@pytest.mark.parametrize(
    ("text", "message"),
    [(None, "Cannot read"), ("# nothing\n", "holds no anchor"), ("\n5 abc", "line 2: '5 abc'")],
)
def test_an_unreadable_anchor_never_passes(five_events, path, text, message):
    if text:
        path.write_text(text)
    with pytest.raises(CommandError, match=message):
        audit("verify", "--anchor", path)


def test_a_failed_export_leaves_the_earlier_one(five_events, path, monkeypatch):
    def failing(last):
        yield from ()
        raise OSError(28, "No space left on device")

    path.write_text("earlier")
    monkeypatch.setattr(stored, "whole_trail", failing)
    with pytest.raises(CommandError, match="No space left"):
        audit("export", "-o", path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["earlier"]


def test_long_commands_show_progress(five_events, monkeypatch):
    monkeypatch.setattr(progress, "LINE_SECONDS", 0)
    errors = io.StringIO()
    call_command("audit", "verify", stdout=io.StringIO(), stderr=errors)
    assert "3 of 5 events" in errors.getvalue()


def test_export_and_verify_never_hold_the_whole_trail(db, path, monkeypatch):
    monkeypatch.setattr(stored, "BATCH", 10)
    with trail.action():
        for _ in range(200):
            trail.record(PERSON, "call.finished", detail={"result": "x" * 20_000})
    tracemalloc.start()
    try:
        audit("export", "-o", path)
        audit("verify", path)
        audit("verify")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < path.stat().st_size / 2


@pytest.mark.parametrize("delimiter", [";", "\t", "|"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_csv_loads_as_a_spreadsheet_saves_it(five_events, path, delimiter, quoting):
    rows = csv.reader(audit("export", "--format", "csv").lstrip("\ufeff").splitlines())
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, quoting=quoting, lineterminator="\r")
        writer.writerows([["Trail"], ["Sorted by seq, oldest first", ""], *rows])
    assert "intact: 5 events" in audit("verify", path)
