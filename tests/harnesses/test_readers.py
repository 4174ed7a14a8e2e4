"""Parsers, on streams that the real CLIs printed. `scripts/record_streams.py` records them."""

import dataclasses
import json
from functools import cache, reduce
from itertools import pairwise
from operator import getitem
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from researchkit.config.vendors import data, vendors
from researchkit.harnesses import events, harness_named
from researchkit.harnesses.contract import Host, Request
from researchkit.harnesses.failures import classify
from researchkit.process.lines import Lines

STREAMS = Path(__file__).parents[1] / "fixtures/streams"
each = pytest.mark.parametrize("name", list(vendors()))


def reader(name, **request):
    here = Path("/example")
    return (
        harness_named(name)
        .launch(
            Request(
                "q", here, here, here, here, "id", model="pro", tools=list(data("tools")), door=["serve"], **request
            ),
            Host({}, here),
        )
        .reader
    )


def read(name, chunks):
    parser, lines = reader(name), Lines()
    whole = [line for chunk in chunks for line in lines.feed(chunk)] + lines.flush()
    return [(type(event), event) for line in whole for event in parser.stdout(line)]


def stream(name):
    return (STREAMS / f"{name}.jsonl").read_bytes()


@each
def test_a_recorded_turn_gives_its_session_its_read_and_its_answer_without_the_preamble(name):
    found = dict(read(name, [stream(name)]))
    assert found[events.Answered].text == "Café\u2028☕ at network_retry.py:3"
    assert events.Called in found
    assert found[events.Opened].vendor_id
    assert events.Failed not in found


@each
@given(cuts=st.lists(st.floats(0, 1), max_size=400))
def test_chunk_boundaries_change_nothing(name, cuts):
    data = stream(name).rstrip()
    edges = [0, *sorted(int(cut * len(data)) for cut in cuts), len(data)]
    assert read(name, [data[start:end] for start, end in pairwise(edges)]) == read(name, [data])


@each
def test_one_byte_at_a_time_and_unknown_events_change_nothing(name):
    junk = b'plain\n[]\nnull\n{"type": "new"}\n{"type": "assistant", "role": "x", "message": 1}\n{"half\n'
    data = stream(name).replace(b"\n", b"\n" + junk)
    assert read(name, [bytes([byte]) for byte in data]) == read(name, [stream(name)])


def started_claude():
    parser = reader("claude")
    parser.stdout('{"type": "system", "subtype": "init", "tools": []}')
    return parser


def test_claude_joins_an_answer_that_was_continued():
    parser = started_claude()
    for part in ("first half, ", "second half"):
        parser.stdout(json.dumps({"type": "assistant", "message": {"content": [{"type": "text", "text": part}]}}))
    assert parser.stdout('{"type": "result", "result": "second half"}') == [events.Answered("first half, second half")]


def test_codex_starting_another_thread_than_the_one_resumed_means_that_it_is_gone():
    assert reader("codex", resume="old").stdout('{"type": "thread.started", "thread_id": "new"}') == [events.Gone()]


def test_geminis_refusal_of_a_consumer_login_is_explained():
    parser = reader("gemini")
    parser.stderr("Error authenticating: IneligibleTierError: This client is no longer supported")
    kind, _, hint, _ = dataclasses.astuple(parser.exited(1).problem)
    assert kind == "auth"
    assert "AI Pro" in hint


@pytest.mark.parametrize(
    ("message", "kind", "passing"),
    [
        ("You've hit your usage limit. Try again at 5pm.", "quota", False),
        ("Quota exceeded. Check your plan and billing details.", "quota", False),
        ("Quota exceeded for metric x, limit: 0", "quota", False),
        ("exceeded retry limit, last status: 429", "quota", True),
        ("We're currently experiencing high demand", "vendor", True),
        ("error sending request for url (http://127.0.0.1:401/v1)", "network", True),
        ("Codex ran out of room in the model's context window", "too_large", False),
        ('Model "x" is not configured in config.toml.', "model", False),
        ("No model configured. Run `kimi` and use /login", "auth", False),
    ],
)
def test_a_vendors_words_give_the_kind(message, kind, passing):
    found = classify("codex", message)
    assert found.kind == kind
    assert found.is_transient == passing


def test_an_answer_written_before_a_last_check_is_kept():
    parser, essay = started_claude(), "The real answer. " * 40
    check = {"type": "tool_use", "id": "1", "name": "mcp__project__read", "input": {}}
    parser.stdout(json.dumps({"type": "assistant", "message": {"content": [{"type": "text", "text": essay}, check]}}))
    assert parser.stdout('{"type": "result", "result": "Confirmed."}') == [events.Answered(f"{essay}\n\nConfirmed.")]


def test_gemini_is_not_credited_to_a_model_that_wrote_nothing():
    models = {"gemini-3-pro": {"output_tokens": 0}, "gemini-3-flash": {"output_tokens": 900}}
    result = json.dumps({"type": "result", "status": "success", "stats": {"models": models}})
    assert reader("gemini").stdout(result)[0].model == "gemini-3-flash"


def test_claude_drops_a_message_that_was_sent_again():
    parser = started_claude()
    for message_id, text in (("1", "abandoned"), ("2", "the reply")):
        message = {"id": message_id, "content": [{"type": "text", "text": text}]}
        parser.stdout(json.dumps({"type": "assistant", "message": message}))
    assert parser.stdout('{"type": "result", "result": "the reply"}') == [events.Answered("the reply")]


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("claude", ['{"type": "system", "subtype": "init"}']),
        ("claude", ['{"type": "system", "subtype": "init", "tools": "Bash"}']),
        ("claude", ['{"type": "system", "subtype": "init", "tools": [], "mcp_servers": ["x"]}']),
        ("claude", ['{"type": "system", "subtype": "init", "tools": ["Ba']),
        ("grok", ['{"type": "result", "result": "an answer with no list of tools before it"}']),
        (
            "claude",
            [
                '{"type": "assistant", "message": {"content": [{"type": "tool_use", "id": "1", "name": "Bash"}]}}',
                '{"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "1"}]}}',
            ],
        ),
        ("codex", ['{"type": "item.started", "item": {"type": "mcp_tool_call"}}']),
        ("codex", ['{"type": "item.completed", "item": {"id": "1", "type": "command_execution"}}']),
        ("codex", ['{"type": "item.completed", "item": {"id": "1", "type": "file_change"}}']),
        ("gemini", ['{"type": "tool_use", "tool_id": "1"}']),
        ("gemini", ['{"type": "tool_result", "tool_id": "unheard of", "status": "success"}']),
        (
            "kimi",
            [
                '{"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "Bash"}}]}',
                '{"role": "tool", "tool_call_id": "1", "content": "done"}',
            ],
        ),
    ],
)
def test_a_check_on_tools_that_fails_or_cannot_be_read_is_unsafe(name, lines):
    parser = reader(name)
    found = [event for line in lines for event in parser.stdout(line) if isinstance(event, events.Ending)]
    assert found[0].problem.kind == "unsafe"


def test_an_answer_with_a_piece_that_cannot_be_read_is_not_passed_as_whole():
    data = stream("gemini").replace(b'{"type":"result"', b'{"type":"message","role":"assistant","con\n{"type":"result"')
    assert dict(read("gemini", [data]))[events.Failed].problem.kind == "malformed"


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=4,
)


adapter = cache(TypeAdapter)


def places(value, path=()):
    yield path
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield from places(child, (*path, key))


@each
@given(data=st.data())
def test_no_value_in_any_field_makes_a_reader_raise_or_give_an_ill_typed_event(name, data):
    recorded = [json.loads(line) for line in stream(name).split(b"\n") if line]
    for _ in range(3):
        *path, last = data.draw(st.sampled_from(list(places(recorded))[1:]))
        reduce(getitem, path, recorded)[last] = data.draw(JSON)
    parser = reader(name)
    for event in [event for line in recorded for event in parser.stdout(json.dumps(line))] + [parser.exited(0)]:
        if not isinstance(event, events.Gone):
            adapter(type(event)).validate_python(tuple(event), strict=False)
