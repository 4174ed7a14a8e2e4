"""The events that are waiting to be delivered."""

import sqlite3
from typing import NamedTuple

SCHEMA = """
CREATE TABLE IF NOT EXISTS events (
    id INTEGER PRIMARY KEY,
    customer TEXT NOT NULL,
    url TEXT NOT NULL,
    body TEXT NOT NULL,
    delivered INTEGER NOT NULL DEFAULT 0
)
"""


class Event(NamedTuple):
    id: int
    customer: str
    url: str
    body: str


def connect(path):
    db = sqlite3.connect(path)
    db.execute(SCHEMA)
    return db


def add(db, customer, url, body):
    with db:
        db.execute("INSERT INTO events (customer, url, body) VALUES (?, ?, ?)", (customer, url, body))


def pending(db):
    rows = db.execute("SELECT id, customer, url, body FROM events WHERE delivered = 0 ORDER BY id")
    return [Event(*row) for row in rows]


def mark_delivered(db, event):
    with db:
        db.execute("UPDATE events SET delivered = 1 WHERE id = ?", (event.id,))
