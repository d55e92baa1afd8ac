"""Bring a model card up to date without losing what its owner wrote.

A comment in the card holds a short hash of each paragraph and metadata key that we wrote. What
still matches its hash is ours to rewrite. Everything else stays.
"""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from texcore.errors import listing
from texcore.messages import warn

STAMP = re.compile(r"^<!-- graphten rewrites only unedited parts: (.*) -->$", re.MULTILINE)
FRONT = re.compile(r"---\n(.*?\n)---\n", re.DOTALL)


class Card(NamedTuple):
    """``layout`` lists the keys of ``paragraphs`` and the fixed headings between them."""

    metadata: dict[str, Any]
    paragraphs: dict[str, str]
    layout: Sequence[str]

    def text(self, old: str = "") -> str:
        """This card, with the edits of ``old``. A text that was never ours is left as it is."""
        metadata, parts = _parse(old)
        hashes = {key: _hash(value) for key, value in (self.metadata | self.paragraphs).items()}
        pairs = " ".join(f"{key}={value}" for key, value in hashes.items())
        stamp = f"<!-- graphten rewrites only unedited parts: {pairs} -->"
        if not parts:
            body = [self.paragraphs.get(key, key) for key in self.layout]
            return _join(self.metadata | metadata, [*body, stamp])
        if not (found := STAMP.search(old)):
            return old

        before = dict(re.findall(r"(\S+)=(\S+)", found[1]))
        intact = {key for key, value in metadata.items() if before.get(key) == _hash(value)}
        added = self.metadata.keys() - before.keys() - metadata.keys()
        metadata = {
            key: self.metadata[key] if key in intact else value
            for key, value in (metadata | {key: self.metadata[key] for key in added}).items()
            if key in self.metadata or key not in intact
        }
        slots = {before[key]: key for key in self.paragraphs if key in before}
        intact |= {slots[_hash(part)] for part in parts if _hash(part) in slots}
        if stale := [k for k in before if k not in intact and hashes.get(k) != before[k]]:
            warn(f"The model card keeps your edits to {listing(stale)}; check that they still hold")
        parts = [self.paragraphs.get(slots.get(_hash(part), ""), part) for part in parts]
        return _join(metadata, [STAMP.sub(stamp, part) for part in parts])

    def merged(self, local: str, remote: str) -> str:
        """This card, with the edits of both."""
        fresh, local, remote = self.text(), self.text(local), self.text(remote)
        if fresh in (local, remote) or local == remote:
            return remote if local == fresh else local
        (our_keys, ours), (their_keys, theirs) = _parse(local), _parse(remote)
        generated = _parse(fresh)[1]
        parts, place = [part for part in theirs if part in ours or part not in generated], 0
        for part in ours:
            if part not in parts and part not in generated:
                parts.insert(place, part)
            if part in parts:
                place = parts.index(part) + 1
        edited = {key: value for key, value in our_keys.items() if value != self.metadata.get(key)}
        return _join(their_keys | edited, parts)


def read_card(path: Path) -> str:
    return path.read_text("utf-8-sig", "surrogateescape") if path.is_file() else ""


def _parse(text: str) -> tuple[dict[str, Any], list[str]]:
    """The metadata and the paragraphs. Metadata that is not valid stays among the paragraphs."""
    metadata = {}
    if front := FRONT.match(text):
        try:
            metadata, text = dict(yaml.safe_load(front[1])), text[front.end() :]
        except (yaml.YAMLError, TypeError, ValueError):
            pass
    return metadata, text.strip("\n").split("\n\n") if text.strip() else []


def _join(metadata: dict[str, Any], parts: Sequence[str]) -> str:
    front = f"---\n{yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True)}---\n\n"
    return front * bool(metadata) + "\n\n".join(parts) + "\n"


def _hash(value: object) -> str:
    return hashlib.sha256(yaml.safe_dump(value).encode()).hexdigest()[:8]
