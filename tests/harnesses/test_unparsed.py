import pytest

from researchkit.harnesses import remarks
from researchkit.harnesses.unparsed import holds_a_call

CALL = '{"name": "read", "arguments": {"path": "a.py"}}'


@pytest.mark.parametrize(
    "reply",
    [
        CALL,
        f"[{CALL}, {CALL}]",
        f"{CALL}\n{CALL}",
        f"```json\n{CALL}\n```",
        f"I'll read the file first.\n\n```json\n{CALL}\n```",
        f"That depends on the code.\n{CALL}",
        '{"type": "function", "name": "list_files", "parameters": {}}',
        f'{{"tool_calls": [{{"function": {CALL}}}]}}',
        f"Let me look.\n<tool_call>\n{CALL}\n</tool_call>",
        "<function=read>\n<parameter=path>a.py</parameter>\n</function>",
        "<tool_call>read\n<arg_key>path</arg_key>",
        f"[TOOL_CALLS] [{CALL}]",
        f"<|python_tag|>{CALL}",
        "<|channel|>commentary to=functions.read<|message|>{}",
        '[read(path="a.py")]',
    ],
)
def test_a_call_in_any_models_spelling_is_seen(reply):
    assert holds_a_call(reply, ["read", "grep"])


@pytest.mark.parametrize(
    "reply",
    [
        f"A call looks like this:\n\n```json\n{CALL}\n```",
        f"The parser gets `<tool_call>{CALL}`, and drops it.",
        f"Qwen wraps calls in <tool_call> tags:\n\n```\n<tool_call>\n{CALL}\n```\nSo parse those.",
        f"It sends {CALL} and waits.",
        '{"name": "weather", "description": "Today", "parameters": {}}',
        '{"findings": []}',
        "retry(call=post)",
    ],
)
def test_an_answer_about_calls_is_an_answer(reply):
    assert not holds_a_call(reply, ["read", "grep"])


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("<think>Hmm.</think>\n\nNo.", "No."),
        ("Hmm.\n</think>\n\nNo.", "No."),
        ("<think>Hmm, and", ""),
        ("It strips:\n```\n</think>\n```", "It strips:\n```\n</think>\n```"),
    ],
)
def test_a_thought_that_the_server_left_in_is_no_part_of_the_answer(reply, answer):
    assert remarks.sort([reply]).answer == answer
