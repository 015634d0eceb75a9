import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

from django.core.management.base import CommandError, CommandParser
from django.db import DatabaseError

from reviewhub.audit import actions, files, query, stored, trail
from reviewhub.audit.export import FORMATS
from reviewhub.audit.verify import Broken, verify
from reviewhub.core.progress import LongCommand
from reviewhub.refusals import Invalid, Refusal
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
            "--anchor", type=Path, metavar="FILE", help="saved output of `audit head`"
        )
        check.add_argument(
            "--partial", action="store_true", help="the export was filtered, so allow gaps"
        )
        commands.add_parser("head", help="print the newest event's number and hash, as an anchor")
        export = commands.add_parser("export", help="write events, oldest first")
        export.add_argument(
            "--format", choices=FORMATS, help="default: csv for a .csv output, or else jsonl"
        )
        export.add_argument(
            "--output", "-o", type=Path, metavar="FILE", help="default: standard output"
        )
        export.add_argument("--team", default="", help="only this team's events, by its slug")
        export.add_argument("--since", metavar="TIME", help="from this ISO date or time (UTC)")
        export.add_argument("--until", metavar="TIME", help="before this ISO date or time (UTC)")
        erase = commands.add_parser("erase", help="erase one event's detail, for good")
        erase.add_argument("seq", type=int, help="the event's number")
        erase.add_argument("--reason", required=True, help="why; it stays in the trail")

    def handle(self, *args: Any, task: str, **options: Any) -> None:
        try:
            match task:
                case "verify":
                    self._verify(options)
                case "head":
                    head = trail.head()
                    self.stdout.write(f"{head.seq} {head.hash.hex()}")
                case "export":
                    self._export(options)
                case "erase":
                    actions.erase_detail(COMMAND_LINE, options["seq"], options["reason"])
                    self.stdout.write(f"Erased the detail of event {options['seq']}.")
        except (Broken, Refusal) as error:
            raise CommandError(str(error)) from None
        except DatabaseError as error:
            raise CommandError(f"Cannot use the trail in the database: {error}") from None

    def _verify(self, options: dict[str, Any]) -> None:
        anchors = files.read_anchors(options["anchor"]) if options["anchor"] else []
        if options["file"]:
            with self.progress("Verifying", "events") as meter:
                entries = meter.watch(files.read_export(options["file"]))
                result = verify(entries, anchors, partial=options["partial"])
        elif options["partial"]:
            raise Invalid("--partial is for a filtered export. Name its file.")
        else:
            with self.progress("Verifying", "events", trail.head().seq) as meter:
                result = stored.verify_database(anchors, meter.watch)
        counts = f"{result.events:,} event{'' if result.events == 1 else 's'}"
        if result.erased:
            counts += f", {result.erased:,} with the detail erased"
        if options["partial"]:
            self.stdout.write(f"Each event matches its own hash: {counts}.")
            self.stdout.write("A partial check cannot show that none was left out or made up.")
            return
        self.stdout.write(f"The trail is intact: {counts}.")
        self.stdout.write(f"Head: {result.last.seq} {result.last.hash.hex()}")
        if anchors:
            newest = max(anchor.seq for anchor in anchors)
            self.stdout.write(f"It is anchored up to event {newest}.")
        else:
            self.stdout.write("Only --anchor would show a cut tail or a recomputed chain.")

    def _export(self, options: dict[str, Any]) -> None:
        path = options["output"]
        name = options["format"] or ("csv" if path and path.suffix.lower() == ".csv" else "jsonl")
        filters = query.Filters(
            team=options["team"], since=_time(options["since"]), until=_time(options["until"])
        )
        total = trail.head().seq if filters == query.Filters() else None
        self.quiet |= not path and self.stdout.isatty()  # a bar would be drawn over the events
        with self.progress("Exporting", "events", total) as meter:
            entries = meter.watch(stored.entries(query.select(filters, None)))
            self._write(FORMATS[name].chunks(entries), path)

    def _write(self, chunks: Iterator[bytes], path: Path | None) -> None:
        if path:
            with _whole_or_not_at_all(path) as file:
                file.writelines(chunks)
        elif binary := getattr(self.stdout, "buffer", None):
            # Bytes, so that neither the locale nor the platform's line ends change the file.
            try:
                binary.writelines(chunks)
                binary.flush()
            except BrokenPipeError:
                sys.exit(1)
        else:
            for chunk in chunks:
                self.stdout.write(chunk.decode(), ending="")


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
