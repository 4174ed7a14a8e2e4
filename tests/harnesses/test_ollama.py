"""A real Ollama with a real, tiny model. It proves the plumbing, and not the advice."""

import shutil
import socket

import pytest

from researchkit.drill.world import put
from tests import tools
from tests.conftest import unavailable
from tests.rig import until

pytestmark = [pytest.mark.real, pytest.mark.wide]
# Ollama's OpenAI endpoint samples whatever temperature is set here, so top_k is what makes the replies repeat. They end
# with their first sentence, since so small a model may ramble on to the cap.
# One thread, because several wait for each other by spinning when other tests keep the cores busy.
MODELFILE = """FROM {folder}
PARAMETER top_k 1
PARAMETER stop "."
PARAMETER num_ctx 2048
PARAMETER num_predict 400
PARAMETER num_thread 1
"""


def is_listening(port):
    with socket.socket() as attempt:
        return attempt.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def ollama(rig):
    program = shutil.which("ollama") or unavailable("ollama is not on the PATH")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    rig.env["OLLAMA_HOST"] = f"127.0.0.1:{port}"
    with (rig.root / "ollama.log").open("w") as log:
        server = rig.start("serve", program=program, stdout=log, stderr=log)
    until(lambda: is_listening(port))
    modelfile = put(rig.root / "Modelfile", MODELFILE.format(folder=tools.SMALL_MODEL))
    rig.run("create", "smol", "-f", modelfile, program=program)
    yield "ollama:smol"
    server.terminate()  # it takes its runner with it, which a kill would leave
    server.wait()


def test_a_question_a_follow_up_and_a_context_that_fills(rig, ollama):
    first = rig.ask("What is the capital of France? Answer in one word.", ollama).answer
    assert first["text"]
    assert any("cannot use tools" in note for note in first["notes"])

    second = rig.follow_up("And of Italy? Answer in one word.").answer
    assert second["text"]
    assert second["vendor_session_id"] == first["vendor_session_id"]
    assert second["usage"]["input_tokens"] > first["usage"]["input_tokens"]  # it was sent the first turn too

    error = rig.follow_up("Sum these: " + " ".join(map(str, range(3000))), code=1).answer["error"]
    assert error["kind"] == "too_large"
    assert "OLLAMA_CONTEXT_LENGTH" in error["hint"]
    assert rig.ask("q", "ollama:not-pulled", code=1).answer["error"]["kind"] == "model"
