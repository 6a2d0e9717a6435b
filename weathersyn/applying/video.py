"""Reading a video's frames and writing them back changed, as a stream."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from weathersyn._utils.output import drafting
from weathersyn._utils.parallel import progress_bar, worker_count
from weathersyn._utils.pixels import Pixels
from weathersyn.depth.view import Moment
from weathersyn.errors import WeathersynError

Weathering = Callable[[Pixels, Moment], Callable[[], Pixels]]
"""Is called with each frame in order. What it returns may run on another thread."""


class Codecs(NamedTuple):
    container: str
    video: str
    options: dict[str, str]
    sounds: tuple[str, ...]
    """The codecs of sound that the container takes as it is. Any other is converted to the first."""


_H264 = {"preset": "ultrafast", "crf": "21"}
_VP9 = {"deadline": "realtime", "cpu-used": "8", "row-mt": "1", "crf": "28", "b": "0"}
_WRITTEN = {
    ".mp4": Codecs("mp4", "libx264", _H264, ("aac", "mp3")),
    ".m4v": Codecs("mp4", "libx264", _H264, ("aac", "mp3")),
    ".mov": Codecs("mov", "libx264", _H264, ("aac", "mp3")),
    ".mkv": Codecs("matroska", "libx264", _H264, ("aac", "mp3", "opus", "vorbis", "flac")),
    ".webm": Codecs("webm", "libvpx-vp9", _VP9, ("libopus", "opus", "vorbis")),
}
_BT709, _BT601, _LIMITED_RANGE = 1, 6, 1
_MOST_WORKERS = 4
"""Each holds a frame or two, and beyond this many the encoder is the limit."""


def weather_video(
    source: Path, out: Path, weathering: Weathering, workers: int | None, progress: bool
) -> tuple[int, list[str]]:
    """Return the number of frames, and notes. Each frame keeps its time, and the sound is carried over."""
    try:
        with av.open(str(source.absolute())) as reading, drafting(out) as file:
            if not reading.streams.video:
                raise WeathersynError(f"{source}: there is no video in it")
            writer = _Writer(reading, file, _WRITTEN[out.suffix.lower()])
            with writer.container:
                _stream(reading, writer, weathering, min(worker_count(workers), _MOST_WORKERS), source.name * progress)
                if not writer.frames:
                    raise WeathersynError(f"{source}: the video has no frame that can be decoded")
                writer.finish()
            declared = _declared_seconds(reading)
    except av.FFmpegError as error:
        raise WeathersynError(f"{source}: cannot be converted as a video: {error.strerror}") from None
    if writer.seconds < 0.98 * declared - 3 * writer.frame_ticks * writer.time_base:
        raise WeathersynError(
            f"{source}: is truncated or damaged: it has {writer.seconds:.1f} of its {declared:.1f} seconds, "
            f"which are in {out}"
        )
    return writer.frames, [f"{out}: {note}" for note in writer.notes]


def _declared_seconds(reading: Any) -> float:
    """The video's length by its header, or 0. Where only the whole file has one, the sound may be the longer."""
    video = reading.streams.video[0]
    if reading.format.name == "avi" and video.average_rate:
        return float(video.frames / video.average_rate)
    if video.duration:
        return float(video.duration * video.time_base)
    if tagged := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", video.metadata.get("DURATION", "")):  # Matroska's, from 0
        hours, minutes, seconds = map(float, tagged.groups())
        return float(3600 * hours + 60 * minutes + seconds - (video.start_time or 0) * video.time_base)
    return 0


def _stream(reading: Any, writer: "_Writer", weathering: Weathering, workers: int, label: str) -> None:
    waiting: deque[tuple[Future[Any], int]] = deque()
    with ThreadPoolExecutor(workers) as pool, progress_bar(label, reading.streams.video[0].frames, "frames") as bar:
        for number, (image, ticks) in enumerate(_frames(reading, writer)):
            if not number:
                writer.start(*image.shape[:2])
                first = ticks
            seconds = float((ticks - first) * writer.time_base)
            render, writer.seconds = weathering(image, Moment(number, seconds)), seconds
            waiting.append((pool.submit(writer.converted, render), ticks))
            while len(waiting) > workers:
                writer.write(*waiting.popleft())
                bar.update()
        while waiting:
            writer.write(*waiting.popleft())


def _frames(reading: Any, writer: "_Writer") -> Iterator[tuple[Pixels, int]]:
    """Upright RGB frames with their times. The sound goes to the `writer` as it passes."""
    video, to_rgb, last, size = reading.streams.video[0], VideoReformatter(), None, None
    video.codec_context.thread_type = "AUTO"
    for packet in reading.demux(video, *writer.sounds):
        if packet.stream is not video:
            writer.pass_on(packet)
            continue
        for frame in packet.decode():
            size = size or (frame.width, frame.height)
            image = np.rot90(to_rgb.reformat(frame, *size, "rgb24").to_ndarray(), round(frame.rotation / 90))
            is_timed = frame.pts is not None and (last is None or frame.pts > last)
            last = frame.pts if is_timed else 0 if last is None else last + writer.frame_ticks
            yield np.ascontiguousarray(image), last


class _Writer:
    def __init__(self, reading: Any, file: BinaryIO, codecs: Codecs) -> None:
        video = reading.streams.video[0]
        rate = video.average_rate or video.guessed_rate or Fraction(25)
        self.time_base: Fraction = video.time_base
        self.frame_ticks = max(round(1 / (rate * self.time_base)), 1)
        self.seconds = 0.0
        """From the first frame to the latest."""
        self.frames, self.notes, self._early = 0, list[str](), list[Any]()
        # A browser can start to play only once it has the index, so that goes first.
        options = {"movflags": "+faststart"} if codecs.container in ("mp4", "mov") else {}
        self.container: Any = av.open(os.path.abspath(file.name), "w", codecs.container, container_options=options)
        self._video: Any = self.container.add_stream(codecs.video, rate, codecs.options)
        self._video.time_base = self._video.codec_context.time_base = self.time_base
        self._pixel_shape = video.sample_aspect_ratio or Fraction(1)
        self.sounds: dict[Any, tuple[Any, bool]] = {
            sound: (self.container.add_stream_from_template(sound), True)
            if sound.codec_context.codec.canonical_name in codecs.sounds
            else (self.container.add_stream(codecs.sounds[0], 48000, layout="stereo"), False)
            for sound in reading.streams.audio
            if sound.codec_context
        }

    def start(self, height: int, width: int) -> None:
        context = self._video.codec_context
        context.width, context.height, context.pix_fmt = width + width % 2, height + height % 2, "yuv420p"
        # OpenCV converts by BT.601's matrix. Untold, a player would take an HD video for BT.709 and shift its colours.
        context.colorspace, context.color_range = _BT601, _LIMITED_RANGE
        context.color_primaries = context.color_trc = _BT709
        context.thread_type, context.sample_aspect_ratio = "AUTO", self._pixel_shape
        if width % 2 or height % 2:
            self.notes.append(f"browsers need even sides, so {width}x{height} became {context.width}x{context.height}.")

    def converted(self, render: Callable[[], Pixels]) -> Any:
        image = render()
        if image.shape[0] % 2 or image.shape[1] % 2:
            image = np.pad(image, ((0, image.shape[0] % 2), (0, image.shape[1] % 2), (0, 0)), "edge")
        return av.VideoFrame.from_numpy_buffer(
            np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420), np.uint8), "yuv420p"
        )

    def write(self, converted: Future[Any], ticks: int) -> None:
        frame = converted.result()
        frame.pts, frame.time_base = ticks, self.time_base
        self._mux(self._video.encode(frame))
        self.frames += 1

    def _mux(self, packets: list[Any]) -> None:
        for packet in packets:
            packet.duration = packet.duration or self.frame_ticks  # or the last frame would last no time
            self.container.mux(packet)

    def pass_on(self, packet: Any) -> None:
        """Sound waits for the first frame, since the file's header needs the size of that."""
        self._early.append(packet)
        while self.frames and self._early:
            self._write_sound(self._early.pop(0))

    def _write_sound(self, packet: Any) -> None:
        stream, is_copied = self.sounds[packet.stream]
        if not is_copied:
            for frame in packet.decode():
                self.container.mux(stream.encode(frame))
        elif packet.dts is not None:
            packet.stream = stream
            self.container.mux(packet)

    def finish(self) -> None:
        self._mux(self._video.encode())
        for packet in self._early:
            self._write_sound(packet)
        for stream, is_copied in self.sounds.values():
            if not is_copied:
                self.container.mux(stream.encode())
