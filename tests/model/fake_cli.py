"""A fake for the last step of `ask`, in which a vendor's CLI would run. Tests of modes use it.

It puts the request to the scripted model from within the command's own process, and calls the real tools. All else,
from the options to the stored turn, is the product. The real CLIs are for what only they can show.
"""

import json
import os
import re
import urllib.error
import urllib.request

from researchkit.cli.main import main as command
from researchkit.engine import attempt, dialogue
from researchkit.harnesses import events
from researchkit.harnesses.failures import classify
from researchkit.process.threads import in_thread

_MOST_REPLIES = 50
SERVER = "TESTS_FAKE_CLI"  # the variable that turns it on, with the scripted model's address


def main():
    if os.environ.get(SERVER):
        dialogue.Attempt = FakeAttempt
    command()


class FakeAttempt(attempt.Attempt):
    async def _run(self):
        request = self._staged.request
        vendor_id = request.resume or request.new_id
        kept = request.state / f"{vendor_id}.json"
        if request.resume and not kept.exists():
            return self._end(events.Gone())
        history = json.loads(kept.read_text()) if request.resume else []
        history.append({"role": "user", "content": request.prompt})
        self._take([events.Opened(vendor_id)])

        for _ in range(_MOST_REPLIES):
            reply = await in_thread(lambda: self._post(history))
            if isinstance(reply, events.Failed):
                return self._end(reply)
            history.append({"role": "assistant", "content": reply["content"]})
            kept.write_text(json.dumps(history))
            usage = reply["usage"]
            self._take([events.AnsweredBy(reply["model"]), events.Spent(usage["input_tokens"], usage["output_tokens"])])
            if calls := [block for block in reply["content"] if block["type"] == "tool_use"]:
                history.append({"role": "user", "content": [self._result_of(call) for call in calls]})
            else:
                return self._end(events.Answered(reply["content"][-1]["text"]))
        raise AssertionError("the script never answers")

    def _post(self, history):
        request = self._staged.request
        harness = self._staged.installed.harness.name
        body = {
            "model": request.model or f"{harness}-default",
            "max_tokens": 9,
            "system": request.system,
            "messages": history,
            "tools": [{"name": name, "input_schema": {"type": "object"}} for name in request.tools],
            "output_config": {"effort": request.effort},
        }
        try:
            with urllib.request.urlopen(
                f"{os.environ[SERVER]}/{harness}/v1/messages", json.dumps(body).encode()
            ) as sent:
                return json.load(sent)
        except urllib.error.HTTPError as error:
            return events.Failed(classify(harness, json.load(error)["error"]["message"], error.code))

    def _result_of(self, call):
        if "query" in call["input"]:
            self._take([events.Called("searching the web", is_a_search=True)])
            return {"type": "tool_result", "tool_use_id": call["id"], "content": "Some pages."}
        tool = re.split("_+", call["name"])[-1]  # each vendor has its own prefix
        texts = [part for part in self._tools.call(tool, call["input"])["content"] if part["type"] == "text"]
        return {"type": "tool_result", "tool_use_id": call["id"], "content": texts}
