"""The right to change the loads. One job has it at a time, and the manifest says which.

So a job that lost its lock can commit nothing, and whoever comes next knows what a killed one left behind.
"""

import secrets
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

import pyarrow as pa
from msgspec.structs import replace

from reelrank.domain.errors import Superseded
from reelrank.warehouse.master.buckets import bucket_file_name, bucket_of_file
from reelrank.warehouse.master.manifest import Load, Manifest
from reelrank.warehouse.master.master_data import MasterData
from reelrank.warehouse.master.storage import file_path


class Draft:
    """`segment` is the folder for its new files, and `manifest` is as it was at the start."""

    def __init__(self, master: MasterData, segment: str) -> None:
        self.master, self.segment = master, segment
        self.manifest = master.manifest()

    def commit(self, change: Callable[[Manifest], Manifest]) -> None:
        def if_still_ours(manifest: Manifest) -> Manifest:
            if manifest.draft != self.segment:
                raise Superseded("master data")
            return change(manifest)

        self.master.update(if_still_ours)

    def replace_file(self, table: str, load: Load, name: str, rows: pa.Table) -> None:
        """A new name, a commit, and only then a delete: not every file system can replace a file in one step."""
        token = secrets.token_hex(4)
        new_name = bucket_file_name(bucket_of_file(name), token) if table == "events" else f"part-{token}.orc"
        old_path, new_path = (file_path(table, load.segment, each) for each in (name, new_name))

        def renamed(one: Load) -> Load:
            if one.number != load.number:
                return one
            names = [new_name if each == name else each for each in one.files[table]]
            return replace(one, files=one.files | {table: names})

        def swapped(manifest: Manifest) -> Manifest:
            unlisted = [old_path if path == new_path else path for path in manifest.unlisted]
            return replace(manifest, loads=list(map(renamed, manifest.loads)), unlisted=unlisted)

        self.commit(lambda manifest: replace(manifest, unlisted=[*manifest.unlisted, new_path]))
        self.master.storage.write(table, load.segment, new_name, rows)
        try:
            self.commit(swapped)
        except Superseded:
            self.master.storage.delete_file(new_path)  # the other job may have cleaned up before this was written
            raise


@contextmanager
def open_draft(master: MasterData) -> Iterator[Draft]:
    """Whatever it wrote and did not commit is removed, at its end or by the next."""
    with master.load_lock():
        segment = f"{master.manifest().last_load + 1:06d}-{secrets.token_hex(4)}"
        _hand_over(master, segment, lambda _: True)
        try:
            yield Draft(master, segment)
        finally:
            was_ours = _hand_over(master, None, lambda holder: holder == segment)
            if not was_ours and segment not in master.manifest().segments():
                master.storage.delete_segment(segment, master.table)


def _hand_over(master: MasterData, successor: str | None, may_end: Callable[[str | None], bool]) -> bool:
    """End the draft that the manifest names, and delete what it leaves. Returns whether it was one that `may_end`."""
    ended: Manifest | None = None

    def hand_over(manifest: Manifest) -> Manifest:
        nonlocal ended
        if (ended := manifest if may_end(manifest.draft) else None) is None:
            return manifest
        is_unused = manifest.draft not in (None, *manifest.discarded, *(load.segment for load in manifest.loads))
        leftover = {str(manifest.draft): 0} if is_unused else {}
        return replace(manifest, draft=successor, discarded=manifest.discarded | leftover)

    handed_over = master.update(hand_over)
    if ended is None:
        return False
    delete_unused(master, handed_over.discarded.keys() - ended.discarded.keys(), ended.unlisted)
    return True


def delete_unused(master: MasterData, segments: Collection[str], paths: Collection[str] = ()) -> None:
    """These are among the manifest's `discarded` and `unlisted`, which never come back into use."""
    for segment in segments:
        master.storage.delete_segment(segment, master.table)
    for path in paths:
        master.storage.delete_file(path)

    def without_them(manifest: Manifest) -> Manifest:
        discarded = {segment: since for segment, since in manifest.discarded.items() if segment not in segments}
        return replace(
            manifest, discarded=discarded, unlisted=[path for path in manifest.unlisted if path not in paths]
        )

    master.update(without_them)
