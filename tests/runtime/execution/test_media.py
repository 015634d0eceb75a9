import base64
import copy
import io
import json
import pickle
from dataclasses import dataclass
from typing import TypedDict

import PIL.Image
import pytest
from pydantic import BaseModel

from reviewhub import Agent, Document, Image, Preview, confirm, llm, tool
from reviewhub.runtime.basics import limits
from reviewhub.runtime.models import request_files
from reviewhub.runtime.models.claude import Claude
from reviewhub.runtime.models.media_blocks import user_content
from reviewhub.testing import Refusal, call, run
from tests.runtime.conftest import line, results
from tests.support.anthropic_server import KEY, AnthropicServer, use
from tests.support.pictures import PDF, api_block, picture

RED, BLUE = picture("red"), picture("blue")
red, blue = Image(RED, "image/png"), Image(BLUE, "image/png")


class State(TypedDict, total=False):
    photo: Image
    photos: list[Image]
    plain: list[dict]
    seen: list


@pytest.mark.parametrize("format", ["png", "jpeg", "gif", "webp"])
def test_an_image_is_a_value(format):
    data = picture(format=format)
    image = Image(data, f"image/{format}")
    assert (image.data, image.media_type) == (data, f"image/{format}")
    assert {image} == {Image(bytearray(data), f"image/{format}")} != {blue}
    assert pickle.loads(pickle.dumps(image)).data == copy.deepcopy(image).data == data
    with pytest.raises(TypeError, match="cannot be changed"):
        image["source"] = {}


@pytest.mark.parametrize(
    ("kind", "arguments", "said"),
    [
        (Image, (b"<svg/>", "image/svg+xml"), "must be one of image/png"),
        (Image, (b"<svg/>", "image/png"), "not image/png"),
        (Image, (RED[:-20], "image/png"), "damaged"),
        (Image, (RED, "image/jpeg"), "its bytes are image/png"),
        (Image, (RED, ["image/png"]), "must be one of"),
        (Image, ("aGk=", "image/png"), "must be bytes, not str"),
        (Image, (b"", "image/png"), "empty"),
        (Image, (picture(size=(8001, 1)), "image/png"), "8,000 pixels"),
        (Image, (RED + bytes(limits.IMAGE_BYTES), "image/png"), "at most 3.75 MB"),
        (Document, (b"PK", "application/zip"), "must be one of application/pdf"),
        (Document, (b"<html>", "application/pdf"), "not application/pdf"),
        (Document, (b"\xff", "text/plain"), "UTF-8"),
        (Document, (b" \n", "text/plain"), "blank"),
        (Document, (PDF, "application/pdf", "\ud800"), "title"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_the_api_would_refuse_is_refused_at_once(kind, arguments, said):
    with pytest.raises(Refusal, match=said):
        kind(*arguments)


def test_the_model_gets_the_bytes_and_the_transcript_does_not():
    @tool(read_only=True)
    def look():
        return {"front": blue, "manual": Document(b"Hold it.", "text/plain", "Manual")}

    agent = Agent("eyes", instructions="Look.", tools=[look])
    with AnthropicServer([use("look"), "Blue.", "A PDF."]) as server:
        claude = Claude(api_key=KEY, base_url=server.url)
        thread = run(agent, ["What is this?", red], model=claude)
        thread.send([api_block(PDF, "application/pdf", title="Bill")])
    assert (thread.status, server.refused) == ("done", [])
    first, _, result, _, last = (m["content"] for m in server.requests[-1]["messages"])
    assert first == [{"type": "text", "text": "What is this?"}, api_block(RED)]
    text, _, image, _, manual = result[0]["content"]
    assert json.loads(text["text"]) == {"front": "[image 1]", "manual": "[document 2]"}
    assert image == api_block(BLUE)
    assert manual["source"] == {"type": "text", "media_type": "text/plain", "data": "Hold it."}
    assert last == [api_block(PDF, "application/pdf", title="Bill")]
    assert api_block(RED)["source"]["data"] not in json.dumps(thread.state)
    assert thread.state["messages"][0]["content"][1].data == RED


@pytest.mark.parametrize(
    ("input", "said"),
    [
        ([], "not blank"),
        ([" "], "not blank"),
        ([{"type": "tool_result", "tool_use_id": "x"}], "a list of text, pictures"),
        ([{"type": "image", "source": {"type": "url", "url": "x"}}], "not fetched"),
        ([{"type": "image", "source": {"type": "base64", "data": "é"}}], "not valid base64"),
    ],
)
def test_bad_input_says_what_is_wrong(input, said):
    with pytest.raises(Refusal, match=said):
        run(Agent("eyes", instructions="Look."), input)


def test_files_pass_through_arguments_previews_cards_results_and_state():
    class Pair(BaseModel):
        left: Image

    @dataclass
    class Shot:
        image: Image

    @tool(preview=lambda photo: Preview(["Posts this:", photo]))
    def post(photo: Image, untyped, pair: Pair):
        assert (photo.data, untyped[0].data, pair.left.data) == (RED, RED, BLUE)
        return Shot(Image(picture("green"), "image/png"))

    def work(state, ctx):
        shot = post(state["photo"], [state["photo"]], Pair(left=blue))
        confirm({"shot": shot["image"]})
        return {"photos": [shot["image"]], "seen": [llm(["Name it.", shot["image"]])]}

    thread = run(line(State, work=work), {"photo": api_block(RED)}, model=["Green."])
    assert thread.pending[0].details == {"impact": "Posts this:", "files": [red]}
    assert thread.pending[0].arguments["photo"].data == RED
    thread.pending[0].allow_once()
    assert thread.pending[0].details["shot"].data == picture("green")
    thread.pending[0].allow_once()
    assert (thread.error, thread.state["seen"]) == (None, ["Green."])
    assert thread.state["photos"][0].data == picture("green")
    assert thread.prompts[0].messages[0]["content"][1].data == picture("green")
    assert thread.fork(thread.checkpoints[-1]).state["photo"].data == RED


def test_a_field_that_declares_no_file_keeps_the_apis_blocks_as_they_are():
    thread = run(line(State, work=lambda *_: None), {"plain": [api_block(RED)]})
    assert thread.state["plain"] == [api_block(RED)]


def test_a_reviewers_note_and_a_cut_leave_a_results_picture_in_place(monkeypatch):
    @tool
    def look():
        return ["x" * 500, red]

    monkeypatch.setattr(limits, "RESULT_CHARACTERS", 100)
    agent = Agent("eyes", instructions="Look.", tools=[look])
    thread = run(agent, "go", model=[call(look), "done"]).pending[0].allow_once(note="Be quick")
    cut, image, note = results(thread)[0]["content"]
    assert ("Cut here" in cut["text"], image.data, "Be quick" in note["text"]) == (True, RED, True)


def test_a_secret_that_is_part_of_a_digest_does_not_spoil_the_reference():
    @tool(secret=["pin"])
    def post(photo: Image, pin: str):
        pass

    graph = line(State, work=lambda *_: post(red, red["source"]["digest"][3:7]))
    assert run(graph, {}).pending[0].arguments["photo"].data == RED


def test_old_files_make_room_and_later_turns_send_the_same_start():
    def turns(count):
        thought = {"role": "assistant", "content": [{"type": "thinking"}, {"type": "text"}]}
        return request_files.with_data([{"role": "user", "content": [wide]}, thought] * count)

    def count(messages, kind):
        return sum(block["type"] == kind for each in messages for block in each["content"])

    wide = Image(picture(size=(2001, 1)), "image/png")
    assert (count(turns(20), "image"), count(turns(20), "thinking")) == (20, 20)
    assert (count(turns(21), "image"), count(turns(21), "thinking")) == (10, 1)
    assert "left out" in turns(21)[0]["content"][0]["text"]
    assert turns(31)[:42] == turns(21)


def test_files_as_people_have_them():
    photo, turned = io.BytesIO(), PIL.Image.Exif()
    turned[274] = 6
    PIL.Image.new("RGB", (8, 6)).save(photo, "JPEG", exif=turned)
    source = {"type": "base64", "media_type": "image/jpeg"}
    source["data"] = base64.encodebytes(photo.getvalue()).decode()  # in lines, as `base64` writes
    (picture,) = user_content([{"type": "image", "source": source}], "The input")
    assert (picture["source"]["width"], picture["source"]["height"]) == (6, 8)
    assert Document(b"a,b", "text/csv; charset=utf-8").media_type == "text/plain"
