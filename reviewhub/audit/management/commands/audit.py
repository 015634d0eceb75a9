import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import IO, Any

from django.core.management.base import CommandError, CommandParser
from django.db import DatabaseError

from reviewhub.audit import (
    actions,
    chain,
    export_selection,
    files,
    integrity,
    query,
    seals,
    search,
    signing,
    stored,
    trail,
)
from reviewhub.audit.calls import table
from reviewhub.audit.chain import Link
from reviewhub.audit.export_formats import FORMATS
from reviewhub.audit.models import AuditEvent
from reviewhub.audit.verify import Broken, Verified, verify
from reviewhub.core.progress import LongCommand
from reviewhub.refusals import Conflict, Invalid, Refusal
from reviewhub.runtime.basics.actors import COMMAND_LINE


class Command(LongCommand):
    help = "Verify, anchor or export the audit trail, or erase one event's detail."
    # An export can be verified on a machine that has no hub.
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        commands = parser.add_subparsers(dest="task", required=True)
        check = commands.add_parser("verify", help="check the chain, and name the first bad event")
        check.add_argument("file", nargs="?", type=Path, help="an export (default: the database)")
        check.add_argument(
            "--anchor", type=Path, metavar="FILE", help="saved heads, signed or from `audit head`"
        )
        check.add_argument(
            "--partial", action="store_true", help="the export was filtered, so allow gaps"
        )
        check.add_argument(
            "--key", help="the public key that the seal and signed anchors must have"
        )
        commands.add_parser("head", help="print the newest event's number and hash, as an anchor")
        commands.add_parser("key", help="print the public key of the hub's signatures")
        export = commands.add_parser("export", help="write events, oldest first")
        export.add_argument(
            "--format", choices=FORMATS, help="default: csv for a .csv output, or else jsonl"
        )
        export.add_argument(
            "--output", "-o", type=Path, metavar="FILE", help="default: standard output"
        )
        export.add_argument("--team", help="only this team's events, by its slug")
        start, end = export.add_mutually_exclusive_group(), export.add_mutually_exclusive_group()
        start.add_argument("--since", metavar="TIME", help="from this ISO date or time (UTC)")
        end.add_argument("--until", metavar="TIME", help="before this ISO date or time (UTC)")
        start.add_argument("--day-from", metavar="DATE", help="from the start of this day (UTC)")
        end.add_argument("--day-to", metavar="DATE", help="to the end of this day (UTC)")
        erase = commands.add_parser("erase", help="erase one event's detail, for good")
        erase.add_argument("seq", type=int, help="the event's number")
        erase.add_argument("--reason", required=True, help="why; it stays in the trail")
        commands.add_parser("rebuild", help="work out the list of calls and the search index anew")

    def handle(self, *args: Any, task: str, **options: Any) -> None:
        try:
            match task:
                case "verify":
                    self._verify(options)
                case "head":
                    head = trail.head()
                    self.stdout.write(f"{head.seq} {head.hash.hex()}")
                case "key":
                    self.stdout.write(signing.public_key())
                case "export":
                    self._export(options)
                case "erase":
                    actions.erase_detail(COMMAND_LINE, options["seq"], options["reason"])
                    self.stdout.write(f"Erased the detail of event {options['seq']}.")
                case "rebuild":
                    self._rebuild()
        except (Broken, Refusal) as error:
            raise CommandError(str(error)) from None
        except DatabaseError as error:
            raise CommandError(f"Cannot use the trail in the database: {error}") from None

    def _verify(self, options: dict[str, Any]) -> None:
        file, key = options["file"], (options["key"] or "").strip().lower()
        if options["key"] is not None and not re.fullmatch(r"[0-9a-f]{64}", key):
            raise Invalid("--key takes the 64 digits that `audit key` prints.")
        anchors = files.read_anchors(options["anchor"], key) if options["anchor"] else []
        if options["partial"]:
            self._verify_partial(file, anchors, key)
        else:
            self._verify_whole(file, anchors, key)

    def _verify_partial(self, file: Path | None, anchors: list[Link], key: str) -> None:
        if not file:
            raise Invalid("--partial is for a filtered export. Name its file.")
        if key:
            raise Invalid("--partial does not read a seal, so it cannot be given with --key.")
        with self.progress("Verifying", "events") as meter:
            result = verify(meter.watch(files.read_export(file)), anchors, partial=True)
        self.stdout.write(f"Each event matches its own hash: {_counts(result)}.")
        self.stdout.write("A partial check cannot show that none was left out or made up.")

    def _verify_whole(self, file: Path | None, anchors: list[Link], key: str) -> None:
        seal, met = None, anchors  # only a team's export has a seal, or gaps that miss an anchor
        with self.progress("Verifying", "events", None if file else trail.head().seq) as meter:
            if file:
                entries = meter.watch(files.read_export(file))
                result, seal, met = seals.verify_file(entries, anchors, key)
            else:
                result = stored.verify_database(
                    [*anchors, *integrity.remembered_links()], meter.watch
                )
        signed = [each.seq for each in anchors if isinstance(each, signing.SignedLink)]
        if key and not (seal or signed):
            raise Invalid(
                "Nothing here is signed, so --key has nothing to check. It is for a team's export, "
                "or for signed heads in an --anchor file. Those from `audit head` are unsigned."
            )
        unmet = set(anchors) - set(met)
        if unmet and not key:
            # Anyone can seal a trail that they have cut short, with a key of their own.
            raise Invalid(
                f"This export lacks the events of {len(unmet):,} of the anchors. Its seal says "
                "that it is complete without them: pass --key to check that your hub made the seal."
            )
        if seal:
            self.stdout.write(f"The export is intact, and {_complete(seal)}: {_counts(result)}.")
            self.stdout.write(f"Sealed with the key {seal.public_key}")
        else:
            self.stdout.write(f"The trail is intact: {_counts(result)}.")
        self.stdout.write(f"Head: {result.last.seq} {result.last.hash.hex()}")
        if met:
            self.stdout.write(f"It is anchored up to event {max(each.seq for each in met)}.")
        if key and (vouched := {each.seq for each in met}.intersection(signed)):
            self.stdout.write(f"Heads signed with that key cover it up to event {max(vouched)}.")
        if unmet:
            self.stdout.write(f"Anchors not checked, as their events are not in it: {len(unmet)}.")
        if seal and not key:
            self.stdout.write("Only --key would show that this is the key of your hub.")
        elif not (seal or anchors):
            self.stdout.write("Only --anchor would show a cut tail or a recomputed chain.")

    def _export(self, options: dict[str, Any]) -> None:
        if options["team"] == "":  # an unset shell variable, perhaps, but 0.1 allowed it
            self.stderr.write("--team is empty, so this export has every team's events.")
        path, team = options["output"], options["team"] or ""
        name = options["format"] or ("csv" if path and path.suffix.lower() == ".csv" else "jsonl")
        since = _time(options["since"]) or _day(options["day_from"], 0)
        until = _time(options["until"]) or _day(options["day_to"], 1)
        filters, head = query.Filters(team=team, since=since, until=until), trail.head()
        total = head.seq if filters == query.Filters() else None
        silent = self.quiet
        self.quiet |= not path and self.stdout.isatty()  # a bar would be drawn over the events
        with self.progress("Exporting", "events", total) as meter:
            entries = meter.watch(export_selection.entries(filters, None, head))
            self._write(FORMATS[name].chunks(entries), path)
        if not silent and filters != query.Filters():
            span = _span(*(chain.timestamp(at) if at else None for at in (since, until)))
            notes = [f"Wrote {_events(meter.done)}{f' of the team {team}' if team else ''}{span}."]
            if until and options["until"] and until.time() == time():
                notes.append(f"That leaves out {until.date()}. --day-to would include it.")
            if team and not AuditEvent.objects.filter(team=trail.storable(team)).exists():
                notes.append("No event names that team. Give its slug.")
            self.stderr.write(" ".join(notes), style_func=str)
        if problem := integrity.known_problem():
            self.stderr.write(f"{problem} Keep this export as evidence: it may not verify.")

    def _rebuild(self) -> None:
        if problem := integrity.known_problem():
            raise Conflict(
                f"{problem} Mend that first, or the list of calls would take it as fact."
            )
        table.forget()
        search.INDEX.forget()
        total = trail.head().seq
        with self.progress("Reading calls", "events", total) as meter:
            while behind := table.catch_up():
                meter.reach(total - behind)
        with self.progress("Indexing", "events", total) as meter:
            while behind := search.INDEX.catch_up():
                meter.reach(total - behind * search.BLOCK)
        self.stdout.write(f"Rebuilt the calls and the search index from {_events(total)}.")

    def _write(self, chunks: Iterator[bytes], path: Path | None) -> None:
        if path:
            with _whole_or_not_at_all(path) as file:
                file.writelines(chunks)
        elif binary := getattr(self.stdout, "buffer", None):
            # Bytes, so that neither the locale nor the platform's line ends change the file.
            binary.writelines(chunks)
            binary.flush()
        else:
            for chunk in chunks:
                self.stdout.write(chunk.decode(), ending="")


def _events(count: int) -> str:
    return f"{count:,} event{'' if count == 1 else 's'}"


def _counts(result: Verified) -> str:
    erased = f", {result.erased:,} with the detail erased" if result.erased else ""
    return _events(result.events) + erased


def _span(since: str | None, until: str | None) -> str:
    start = f", from {since}" if since else ""
    return (start + (f", up to but not including {until}" if until else "")).replace(".000000", "")


def _complete(seal: signing.Signed) -> str:
    said = seal.statement
    teams = ", ".join(f"the team {slug}" if slug else "hub-wide events" for slug in said["teams"])
    if said["until"] and said["until"] <= said["at"]:
        return f"complete for {teams}{_span(said['since'], said['until'])}"
    made = f"when it was made at {said['at'][:19]}Z"
    return f"complete for {teams}{_span(said['since'], None)}, up to {made}"


def _day(text: str | None, later: int) -> datetime | None:
    """The start of the day that is so many days later."""
    if text is None:
        return None
    try:
        return datetime.combine(date.fromisoformat(text) + timedelta(later), time(), UTC)
    except (ValueError, OverflowError):
        raise Invalid(f"{text!r} is not a date like 2030-01-31.") from None


def _time(text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        at = datetime.fromisoformat(text)
        return at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise Invalid(f"{text!r} is not a time like 2030-01-31 or 2030-01-31T09:00Z.") from None


@contextmanager
def _whole_or_not_at_all(path: Path) -> Iterator[IO[bytes]]:
    """Write to a draft first: half an export would still verify, and might replace a whole one."""
    is_stream = path.exists() and not path.is_file()
    unfinished = path if is_stream else path.with_name(f"{path.name}.part")
    try:
        with unfinished.open("wb") as file:
            yield file
        if not is_stream:
            unfinished.replace(path)
    except OSError as error:
        raise Invalid(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        if not is_stream:
            unfinished.unlink(missing_ok=True)
