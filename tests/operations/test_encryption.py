"""With a key, no secret is readable in the database or a backup, and the calls still get theirs."""

import gzip
import json
import secrets
import subprocess
from base64 import b64decode
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import pytest
from django.conf import settings as django_settings
from django.core.exceptions import FieldError
from django.core.management import call_command
from django.db import IntegrityError, connection
from django.utils import timezone
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import ToolRuntime
from langchain_core.tools import tool as hosted_tool
from pydantic import SecretStr

from reviewhub import Agent, Context, Document, Toolbox, tool
from reviewhub.accounts.actions import add_second_factor
from reviewhub.approvals.actions.edit_previews import preview_edit
from reviewhub.approvals.listing import searched
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.audit.models import AuditEvent
from reviewhub.core import bus_backends
from reviewhub.core.encryption import guards, keyring
from reviewhub.core.encryption.keys import EncryptionError
from reviewhub.core.encryption.models import StoredKey
from reviewhub.integrations.outside import actions as outside
from reviewhub.integrations.toolboxes import calls as toolbox_calls
from reviewhub.notifications import actions as notifications
from reviewhub.notifications.models import AllowedNetwork, Delivery, Device, Endpoint, PushKey
from reviewhub.notifications.push import keys as push_keys
from reviewhub.operations import actions, encrypting, table_dump
from reviewhub.runner.actions import fork_thread, send_signal
from reviewhub.runner.models import Runner
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.actors import COMMAND_LINE
from reviewhub.runtime.definitions.loader import TOOLBOX, Offered
from reviewhub.testing import call
from reviewhub.threads.models import Call, Thread
from tests.integrations.langgraph.graphs import Scripted, host
from tests.release.office import AGENTS, HUBS, SECRET, model
from tests.release.test_stored_hubs import upgrade
from tests.support.anthropic_server import AnthropicServer

KEY, OTHER_KEY = "the first long random text", "the second long random text"


@pytest.fixture
def restart_with(transactional_db, settings):
    """Makes this process one that has just been started with these keys."""

    def restart_with(key="", old=""):
        settings.REVIEWHUB_ENCRYPTION_KEY, settings.REVIEWHUB_OLD_ENCRYPTION_KEY = key, old
        keyring.held.by_id, keyring.held.for_writing = {}, None

    yield restart_with
    guards.remove()
    StoredKey.objects.all().delete()
    restart_with()


class Planted:
    """A marker as each kind of secret, in calls that wait for a person."""

    def __init__(self, inline, lead, program):
        self.inline, self.lead, self.got = inline, lead, []
        self.mark = mark = f"mark{secrets.token_hex(6)}"

        @tool(secret=["password"], session_scope=["password"], key=["password"])
        def sign_in(ctx: Context, password: str) -> str:
            self.got += [password, *ctx.secrets.values()]
            return f"Signed in with {password}."

        @hosted_tool
        def unlock(code: SecretStr, runtime: ToolRuntime) -> str:
            """Unlock."""
            self.got.append(plain := code.get_secret_value())
            runtime.store.put(("codes", plain), plain, {"code": plain})
            return f"{len(runtime.store.search(('codes',)))} kept."

        agent = Agent("login", instructions="Help.", tools=[sign_in])
        given = [f"Please use {mark}-native", Document(mark.encode(), "text/plain")]
        turns = [call(sign_in, password=f"{mark}-native"), "Done."]
        self.native = inline.start(lead, agent, given, turns, secrets={"token": f"{mark}-thread"})
        send_signal(lead, self.native, "spare", f"{mark}-signal")
        preview_edit(lead, inline.pending(self.native)[0], {"password": f"{mark}-previewed"})

        hosted_model = Scripted(turns=[[("unlock", {"code": f"{mark}-hosted"})], "Done."])
        asks = HumanInTheLoopMiddleware({"unlock": True})
        graph = create_agent(hosted_model, [unlock], middleware=[asks])
        self.hosted = host(inline, lead, graph, f"The code is {mark}-hosted, as you know.")

        door = Offered("door", TOOLBOX, Toolbox("door", tools=[sign_in]), "door.py", "v1", "")
        inline.catalog.toolboxes["door"] = door
        client = toolbox_calls.Client(program, door, "")
        self.knock = lambda: toolbox_calls.begin(client, "sign_in", {"password": f"{mark}-box"})[0]
        self.toolbox = self.knock().call.thread

        sent = {"password": f"{mark}-outside"}
        digest = codec.digest(sent).hex()
        submission = outside.Submission("aap", "1", digest, "run", "log", sent, 60, text=mark)
        self.propose = lambda: outside.propose(program, submission)[0]
        self.outside = self.propose()
        inline.run()

        AllowedNetwork.objects.create(network="127.0.0.1")
        url = f"http://127.0.0.1:9/{mark}"
        endpoint = notifications.add_endpoint(lead, lead, "webhook", url, [])
        Delivery.objects.create(endpoint=endpoint, body=mark, problem=f"{url} failed")
        Device.objects.create(user=lead, url=url, auth_secret=mark)
        push_keys.vapid()
        if connection.vendor == "sqlite":
            bus_backends.backend().send([json.dumps(["thread", "text", mark])])
        # These digests of the arguments would confirm a guess.
        digests = [digest, *inline.pending(self.native)[0].keys, self.native.origin]
        pem = PushKey.objects.get().pem.splitlines()[2]
        self.secrets = [mark, endpoint.secret, pem, *digests]

    def finish(self):
        """Allow every call, and check that each got its real value."""
        inline, lead, mark = self.inline, self.lead, self.mark
        assert self.knock().call.thread == self.toolbox and self.propose() == self.outside
        assert list(Thread.objects.with_words(["please", "use"])) == [self.native]
        assert searched(ApprovalRequest.objects.all(), "PLEASE sign_in").get().thread == self.native
        inline.decide(lead, inline.pending(self.native)[0], "allow_session")
        inline.decide(lead, inline.pending(self.hosted)[0])
        edit = {"password": f"{mark}-edited"}
        inline.decide(lead, inline.pending(self.toolbox)[0], arguments=edit)
        inline.decide(lead, self.outside.request)
        assert self.got == [f"{mark}-{each}" for each in ("native", "thread", "hosted", "edited")]
        assert "1 kept." in str(inline.state(self.hosted))
        assert outside.refresh(self.outside).arguments == {"password": f"{mark}-outside"}
        assert Endpoint.objects.get().secret == self.secrets[1]

    def found(self, folder):
        """The secrets that are readable in the database or in a new backup."""
        actions.back_up(backup := folder / f"{secrets.token_hex(4)}.gz")
        self.backup, text = backup, gzip.decompress(backup.read_bytes())
        if keyring.is_on():
            assert django_settings.SECRET_KEY.encode() not in text
        with table_dump.snapshot(connection):
            rows = [row for batch in table_dump.read(connection) for row in batch["rows"]]
        for value in (value for row in rows for value in row):
            with suppress(TypeError, ValueError):
                text += b64decode(value)  # as a dump has a binary column
        text += database_files(django_settings.REVIEWHUB_HOME)
        return [each for each in self.secrets if each.encode() in text]


def database_files(home):
    """Read by another process: closing a file here would drop this one's SQLite locks."""
    files = list(Path(home).glob("*.sqlite3*"))
    return subprocess.run(["cat", "/dev/null", *files], capture_output=True).stdout


@pytest.fixture
def plant(restart_with, inline, lead, program):
    return lambda: Planted(inline, lead, program)


def test_no_secret_is_readable_and_a_backup_needs_its_key(restart_with, plant, tmp_path):
    restart_with(KEY)
    call_command("encrypt")
    planted = plant()
    assert planted.found(tmp_path) == []

    call_command("flush", interactive=False)  # which gives the empty hub a data key of its own
    for key, problem in (("", "is not set"), (OTHER_KEY, "another key")):
        restart_with(key)
        with pytest.raises(EncryptionError, match=f"The backup is encrypted.*{problem}"):
            actions.restore(COMMAND_LINE, planted.backup)
    restart_with(OTHER_KEY, old=KEY)
    actions.restore(COMMAND_LINE, planted.backup)
    secret_key = django_settings.REVIEWHUB_HOME / "secret_key"
    assert secret_key.read_text().strip() == django_settings.SECRET_KEY
    restart_with(OTHER_KEY)
    planted.finish()
    assert planted.found(tmp_path) == []


@pytest.mark.postgres
def test_a_second_factors_plain_secret_leaves_the_files_of_postgresql(restart_with, lead):
    def is_in_the_file():
        with connection.cursor() as cursor:
            cursor.execute("CHECKPOINT")
            cursor.execute("SELECT pg_read_binary_file(pg_relation_filepath('mfa_authenticator'))")
            return b"PLAIN234" in bytes(cursor.fetchone()[0])

    add_second_factor(lead, "PLAIN234" * 4)
    assert is_in_the_file()
    restart_with(KEY)
    call_command("encrypt")
    assert not is_in_the_file()


def test_a_used_hub_is_converted_and_its_keys_changed(restart_with, plant, inline, lead, tmp_path):
    planted = plant()
    assert planted.found(tmp_path) == planted.secrets

    def cut_short(counts):
        yield next(counts)
        raise KeyboardInterrupt

    restart_with(KEY)
    with pytest.raises(KeyboardInterrupt):
        encrypting.apply_key(watch=cut_short)
    with pytest.raises(EncryptionError, match="not all encrypted"):
        Call.objects.filter(path="0").exists()  # it would miss the calls that are still plain
    call_command("encrypt")
    assert planted.found(tmp_path) == []

    first = StoredKey.objects.get()
    restart_with(OTHER_KEY, old=KEY)
    call_command("encrypt")
    for key in ("", KEY):
        restart_with(key)
        with pytest.raises(EncryptionError, match="Nothing is lost"):
            Thread.objects.first()
    restart_with(OTHER_KEY)
    planted.finish()

    planted.secrets += [first.wrapped, f"rh1:{first.key_id}:"]
    call_command("encrypt", "--new-data-key")
    assert planted.found(tmp_path) == []
    # A fork still finds the call that its source made, and asks before it is made again.
    fork = fork_thread(lead, planted.native, planted.native.checkpoints.earliest("pk").pk)
    inline.run()
    assert inline.pending(fork)[0].source == "repeat"
    events = AuditEvent.objects.filter(action="encryption.changed").order_by("seq")
    changes = [json.loads(event.detail)["change"] for event in events]
    assert changes == [encrypting.CONVERTED, encrypting.KEY_CHANGED, encrypting.CONVERTED]


def test_lookalikes_stay_text_and_a_process_without_the_key_is_stopped(
    restart_with, client, monkeypatch
):
    lookalike = "rh1:0123456789ab:AAAA"
    Delivery.objects.create(body=lookalike)
    assert Delivery.objects.get().body == lookalike

    restart_with(KEY)
    now = timezone.now()
    Runner.objects.create(name="busy", started_at=now, seen_at=now, workers=1)
    monkeypatch.setattr(encrypting, "SILENCE", timedelta(seconds=-1))
    with pytest.raises(EncryptionError, match="while a runner is at work"):
        encrypting.apply_key()
    Runner.objects.all().delete()
    encrypting.apply_key()
    Delivery.objects.create(body=(real := keyring.encrypt("hidden")))
    assert [each.body for each in Delivery.objects.order_by("pk")] == [lookalike, real]
    for lookup in ("body", "body__contains"):
        with pytest.raises(FieldError, match="is encrypted"):
            Delivery.objects.filter(**{lookup: "x"})
    with pytest.raises(EncryptionError, match="changed or damaged"):
        keyring.decrypt(real[:20] + ("A" if real[20] != "A" else "B") + real[21:])

    restart_with()
    for write in (Delivery(body="plain").save, lambda: Delivery.objects.update(problem="plain")):
        with pytest.raises(IntegrityError, match="Restart this process with its"):
            write()
    health = client.get("/healthz")
    assert health.status_code == 503 and "is not set" in health.json()["message"]


@pytest.mark.sqlite  # it is about the bytes of the data folder
def test_a_hub_of_the_first_release_is_converted_as_its_processes_start(make_hub):
    stored = HUBS / "0.1.0"
    tokens = json.loads(gzip.decompress((stored / "record.json.gz").read_bytes()))["tokens"]
    with AnthropicServer(model) as server:
        hub = make_hub(AGENTS, env=server.env, migrated=False)
        upgrade(hub, stored)
        hub.env[keyring.KEY] = KEY
        lead = hub.start().api(tokens["lead"])
        refused = {
            "is not set": hub.add_runner(env={keyring.KEY: ""}),
            "another key": hub.add_web(wait=False, env={keyring.KEY: OTHER_KEY}),
        }
        lead.decide(lead.wait_for_request("secret"))
        lead.wait_for_status("secret")
    assert f"signed in with {SECRET}" in (hub.folder / "effects").read_text("utf-8")
    for problem, process in refused.items():
        assert process.child.wait(60) == 1
        assert problem in process.output and "Traceback" not in process.output
    files = [file for file in hub.home.rglob("*") if file.is_file()]
    assert [file for file in files if SECRET.encode() in file.read_bytes()] == []
