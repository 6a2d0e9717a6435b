from fractions import Fraction

import cv2
import numpy as np
import pytest

from weathersyn import WeathersynError, apply
from weathersyn.demonstration.scenes import draw_scene
from weathersyn.depth.view import Moment, View
from weathersyn.effects import DepthFog, LensDrops, Night, Snowfall

av = pytest.importorskip("av")
STREET = draw_scene(3, 192, 108).image


def video(path, times=range(12), rate=Fraction(30000, 1001), image=STREET, codec="libx264", sound=None, turn=0):
    with av.open(str(path), "w") as file:
        stream = file.add_stream(codec, rate)
        context = stream.codec_context
        context.height, context.width = image.shape[:2]
        context.pix_fmt = "yuv444p" if image.shape[0] % 2 else "yuv420p"
        if turn:
            stream.set_display_rotation(turn)
        audio = sound and file.add_stream(sound, 48000, layout="mono")
        for time in times:
            frame = av.VideoFrame.from_ndarray(image)
            frame.pts, frame.time_base = time, 1 / rate
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
        if audio:
            tone = av.AudioFrame.from_ndarray(
                (9000 * np.sin(np.arange(19200) / 9)).astype(np.int16)[None], "s16", "mono"
            )
            tone.sample_rate, tone.pts = 48000, 0
            file.mux([*audio.encode(tone), *audio.encode()])
    return path


def frames(path):
    """By OpenCV, which is another reader than the one that wrote it."""
    capture, found = cv2.VideoCapture(str(path)), []
    while (frame := capture.read()[1]) is not None:
        found.append(frame[..., ::-1])
    return np.array(found, float)


def times(path):
    with av.open(str(path)) as file:
        return [frame.time for frame in file.decode(video=0)]


@pytest.mark.parametrize(("suffix", "codec"), [(".mp4", "h264"), (".webm", "vp9")])
def test_a_video_keeps_its_rate_size_length_colours_and_sound(tmp_path, suffix, codec):
    source, out = video(tmp_path / "in.mp4", sound="aac"), tmp_path / f"out{suffix}"
    assert apply("dashcam:clear", source, out).frames == 12
    with av.open(str(out)) as file:
        stream = file.streams.video[0]
        assert (stream.codec_context.codec.canonical_name, stream.codec_context.pix_fmt) == (codec, "yuv420p")
        assert float(stream.average_rate) == pytest.approx(29.97, abs=0.05)
        assert sum(frame.samples for frame in file.decode(audio=0)) == pytest.approx(19200, abs=2100)
    assert times(out) == pytest.approx(times(source), abs=0.008)
    assert frames(out).shape == frames(source).shape
    assert np.abs(frames(out).mean(axis=(0, 1, 2)) - frames(source).mean(axis=(0, 1, 2))).max() < 2
    if suffix == ".mp4":
        assert out.read_bytes().index(b"moov") < out.read_bytes().index(b"mdat")


def test_uneven_times_are_kept(tmp_path):
    source = video(tmp_path / "in.mp4", times=[0, 1, 2, 6, 7, 15])
    apply("depth_fog", source, tmp_path / "out.mp4")
    assert times(tmp_path / "out.mp4") == times(source)


def test_a_phones_turned_video_comes_out_upright(tmp_path):
    source = video(tmp_path / "in.mp4", turn=-90)
    apply("dashcam:clear", source, tmp_path / "out.mp4")
    assert frames(source).shape == (12, 192, 108, 3)
    assert np.abs(frames(tmp_path / "out.mp4") - frames(source)).mean() < 6


def test_an_odd_side_gains_a_pixel_and_a_note(tmp_path):
    result = apply("night", video(tmp_path / "in.mp4", image=STREET[:107]), tmp_path / "out.mp4")
    assert "192x107 became 192x108" in result.notes[0]


def test_in_a_folder_a_video_that_browsers_cannot_play_becomes_an_mp4(tmp_path):
    (tmp_path / "in").mkdir()
    video(tmp_path / "in/a.avi", codec="mpeg4", rate=Fraction(25), sound="pcm_s16le")
    (tmp_path / "in/broken.mp4").write_text("no video")
    result = apply("rainfall", tmp_path / "in", tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["a.mp4"]
    assert (len(frames(tmp_path / "out/a.mp4")), len(result.failed)) == (12, 1)
    with pytest.raises(WeathersynError, match=r"broken\.mp4: cannot be converted"):
        apply("rainfall", tmp_path / "in/broken.mp4", tmp_path / "out.mp4")


@pytest.mark.parametrize("weather", ["depth_fog", "dashcam:night", "snowfall"])
def test_brightness_is_steady_on_a_real_drive(real_data, tmp_path, weather):
    apply(weather, real_data / "highway.mp4", tmp_path / "out.mp4")
    with av.open(str(tmp_path / "out.mp4")) as file:
        brightness = [frame.to_ndarray(format="gray").mean() for frame in file.decode(video=0)]
    assert len(brightness) == 221
    assert np.abs(np.diff(brightness)).mean() < 0.3


def at(effect, frame, image=STREET, **view):
    return effect(image, 5, depth=View(**view, moment=Moment(frame, frame / 25))).astype(float)


def test_fog_drifts_drops_stay_and_noise_is_new_in_each_frame():
    fog = DepthFog(visibility_m=50)
    assert np.abs(at(fog, 1) - at(fog, 0)).max() <= 2 < np.abs(at(fog, 100) - at(fog, 0)).max()
    assert np.array_equal(at(LensDrops(), 50), at(LensDrops(), 0))
    assert np.abs(at(Night(), 1) - at(Night(), 0)).mean() > 0.5


def test_flakes_fall():
    snow = Snowfall(rate_mm_h=0.3, cover=0, overcast=0, wind_deg=0, shutter_ms=0.1)
    black, far = np.zeros((360, 640, 3), np.uint8), np.full((1, 1), 0.1, np.float32)
    first, later = (snow(black, 5, depth=View(measured=far, moment=Moment(0, t)))[..., 0] for t in (0, 0.004))
    flow = cv2.calcOpticalFlowFarneback(first, later, None, 0.5, 2, 15, 3, 5, 1.1, 0)[first > np.median(first) + 30]
    assert np.median(flow[:, 1]) > 0.5 > abs(np.median(flow[:, 0]))


@pytest.mark.parametrize("name", ["in.mkv", "in.avi"])
def test_a_truncated_video_is_reported(tmp_path, name):
    source = video(tmp_path / name, range(60), Fraction(25), codec="ffv1")
    source.write_bytes(source.read_bytes()[: source.stat().st_size // 2])
    with pytest.raises(WeathersynError, match=r"truncated or damaged: it has .* of its 2\.4 seconds"):
        apply("dashcam:clear", source, tmp_path / "out.mp4")
