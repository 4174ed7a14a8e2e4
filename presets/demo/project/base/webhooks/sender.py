"""Delivering what is in the outbox."""

from functools import partial
from urllib.request import Request, urlopen

from network_retry import retry
from webhooks import outbox


def post(event):
    request = Request(event.url, event.body.encode(), {"Content-Type": "application/json"})
    with urlopen(request) as response:
        return response.status


def drain(db):
    for event in outbox.pending(db):
        retry(partial(post, event))
        outbox.mark_delivered(db, event)
