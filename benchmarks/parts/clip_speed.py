"""The time and memory that marking and reading a 720p clip take, beside FFmpeg's own."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import av
from av.video.frame import PictureType

from grow_core import Key, Mark, open_clip, read_clip, save_marked_clip

from ..footage import RATE, filmed, write
from ..footprint import peak_megabytes
from ..jobs import Job, Plan, Row
from ..marking import mark_for
from ..tables import figure, table

LOOP = 6  # seconds, after which a pan is back at its start


def jobs(plan: Plan) -> list[Job]:
    """The search comes last: the process keeps the memory that it took."""
    lengths = (LOOP, 10 * LOOP)[: plan.limit]
    return [
        Job(timed, picture=plan.pictures[0], length=each, unmarked=each == lengths[-1]) for each in lengths
    ]


def timed(picture: Path, length: int, unmarked: bool) -> Row:
    mark = mark_for(picture.name)
    with TemporaryDirectory() as folder:
        short, loop, source, copy = (
            Path(folder, f"{name}.mp4") for name in ("short", "loop", "source", "copy")
        )
        write(str(short), filmed(picture, "720p", "pan", 4), "h264", 18)
        _mark(short, mark, copy)  # to warm up
        write(str(loop), filmed(picture, "720p", "pan", LOOP * RATE), "h264", 18)
        _repeat(loop, source, length // LOOP)
        calls = {
            "encode": partial(_encode, source, copy),
            "mark": partial(_mark, source, mark, copy),
            "decode": partial(_decode, copy),
            "read": partial(_read, copy, mark.key),
        }
        if unmarked:
            calls["decode loop"], calls["search"] = partial(_decode, loop), partial(_read, loop, mark.key)
        return {name: _cost(call) for name, call in calls.items()}


def _cost(call: Callable[[], object]) -> Row:
    wall, cpu = time.perf_counter(), time.process_time()
    megabytes = peak_megabytes(call, 0.02)
    return {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu, "megabytes": megabytes}


def _repeat(loop: Path, target: Path, count: int) -> None:
    with av.open(loop) as source, av.open(target, "w") as output:
        own = source.streams.video[0]
        stream = output.add_stream_from_template(own)
        for turn in range(count):
            source.seek(0)
            for packet in source.demux(own):
                if packet.pts is not None and packet.dts is not None:
                    shift = turn * (own.duration or 0)
                    packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                    output.mux(packet)


def _encode(source: Path, target: Path) -> None:
    """At the settings of a marked copy."""
    with av.open(source) as container, av.open(target, "w") as output:
        own, stream = container.streams.video[0], output.add_stream("libx264", RATE, {"crf": "17"})
        decoder, encoder = own.codec_context, stream.codec_context
        decoder.thread_type = encoder.thread_type = "AUTO"
        encoder.width, encoder.height = decoder.width, decoder.height
        for frame in container.decode(own):
            frame.pict_type = PictureType.NONE
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))


def _decode(source: Path) -> None:
    with av.open(source) as container:
        container.streams.video[0].codec_context.thread_type = "AUTO"
        for _ in container.decode(video=0):
            pass


def _mark(source: Path, mark: Mark, target: Path) -> None:
    with open_clip(source) as clip:
        save_marked_clip(clip, mark, target, force=True)


def _read(source: Path, key: Key) -> None:
    with open_clip(source) as clip:
        read_clip(clip, key)


def report(rows: list[Row]) -> list[str]:
    def line(row: Row, name: str, work: str, base: str, most: float | None) -> list[str]:
        ratios = (figure(row[work][clock] / row[base][clock], 2, most=most) for clock in ("cpu", "wall"))
        return [
            f"{row['length']} s",
            name,
            figure(row[work]["cpu"]),
            *ratios,
            figure(row[work]["megabytes"], 0),
        ]

    lines = []
    for row in rows:
        lines.append(line(row, "Marking, against re-encoding", "mark", "encode", 2))
        lines.append(
            line(row, "Reading it, against decoding", "read", "decode", 1 if row["length"] >= 60 else None)
        )
        if "search" in row:
            lines.append(
                line(
                    row | {"length": LOOP},
                    "Searching an unmarked one, against decoding",
                    "search",
                    "decode loop",
                    None,
                )
            )
    return [
        "A pan at 720p in H.264. Marking includes the check for earlier marks, verification and the record.",
        table(
            ["Length", "", "CPU seconds", "Ratio of CPU time", "Of wall time", "The process's peak, MB"],
            lines,
        ),
    ]
