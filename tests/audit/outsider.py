"""A verifier that follows docs/leads/proof.md and imports nothing from ReviewHub."""

import json
import struct
from hashlib import sha256

HASHED = "at team actor_kind actor_id actor_name action subject thread call agent tool"


def field(text):
    return struct.pack(">I", len(text.encode())) + text.encode()


def intact(export):
    events = [json.loads(line) for line in export.splitlines()]
    previous = bytes(32)
    for seq, event in enumerate(events, 1):
        if (event["seq"], event["version"], event["previous"]) != (seq, 1, previous.hex()):
            return False
        digest = bytes.fromhex(event["digest"])
        fields = field("1") + b"".join(field(event[name]) for name in HASHED.split())
        previous = sha256(previous + struct.pack(">Q", seq) + fields + digest).digest()
        if event["detail"] is None and event["salt"] is None:
            erasure = ("audit.erased", f"event:{seq}")
            sound = any((later["action"], later["subject"]) == erasure for later in events[seq:])
        else:
            salt = bytes.fromhex(event["salt"])
            sound = len(salt) == 16 and sha256(salt + event["detail"].encode()).digest() == digest
        if not sound or event["hash"] != previous.hex():
            return False
    return True
