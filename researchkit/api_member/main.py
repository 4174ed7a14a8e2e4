"""The entry point."""

import asyncio
import os
import sys

from researchkit.api_member import faults, history
from researchkit.api_member.conversation import Conversation
from researchkit.api_member.door import DoorClient
from researchkit.api_member.order import Order, emit


def main() -> None:
    order = Order.model_validate_json(sys.stdin.buffer.read())
    try:
        earlier = history.load(order.history)
    except ValueError:
        emit("gone")
        return
    emit("opened")
    try:
        conversation = Conversation(order, earlier, DoorClient(order.door) if order.door else None)
        emit("done", reason=asyncio.run(conversation.run()))
    except ImportError:
        raise
    except Exception as error:
        emit("failed", **faults.of(error).fields())
    os._exit(0)  # unloading the libraries would only make the turn wait
