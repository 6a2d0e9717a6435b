"""Each physical effect against a value that physics gives."""

import json
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from weathersyn.depth import Geometry, View
from weathersyn.depth.objects import LabelledObject, kind_of
from weathersyn.depth.scene import find_scene
from weathersyn.effects import EFFECTS, Camera, DepthFog, Dust, LensDrops, LowLight, Rainfall, Snowfall, SunGlare
from weathersyn.effects.kernels.light import Lighting, relight
from weathersyn.effects.physical.precipitation import Precipitation
from weathersyn.effects.physical.stage import Stage
from weathersyn.effects.ranges import Within

PINNED = {
    "depth_fog": (2, 26613330),
    "dust": (2, 3621825670),
    "rainfall": (2, 4234686206),
    "snowfall": (2, 58074474),
    "low_light": (2, 196895554),
    "sun_glare": (2, 1092169731),
    "lens_drops": (2, 3278831266),
    "camera": (2, 4254504599),
}
"""(version, checksum). If a change moves an effect's pixels, raise its version as you put in the new checksum."""

NAMES = "depth_fog", "dust", "rainfall", "snowfall", "low_light", "sun_glare", "lens_drops", "camera"
FOCAL = 0.5 / np.tan(np.radians(30))
CARS = [("car", 40, 90, 100, 135), ("car", 200, 88, 215, 100), ("person", 250, 70, 270, 140)]
LEVEL = Geometry(horizon=0.45)
PLAIN_NIGHT = {"unevenness": 0, "dark_sky": 0, "warmth": 0, "street_lamps": 0, "shot_noise": 0}
PERFECT_CAMERA = {"sensor_px": 8192, "blur": 0, "shot_noise": 0, "jpeg_quality": 100}


def light(image):
    levels = np.asarray(image) / 255
    return np.where(levels > 0.04045, ((levels + 0.055) / 1.055) ** 2.4, levels / 12.92)


def flat(level, height=360, width=640):
    return np.full((height, width, 3), level, np.uint8)


def transmission(effect, **depth):
    return light(effect(flat(120), 1, **depth)) / light(120) - light(effect(flat(0), 1, **depth)) / light(120)


def views():
    ramp = np.linspace(300, 3, 50)[:, None] * np.ones(75)
    objects = tuple(LabelledObject(*(corner / 301 for corner in corners), kind_of(name)) for name, *corners in CARS)
    return None, View(objects=objects), View.from_map(ramp)


def stage_at(distance):
    return Stage(flat(0), find_scene(flat(0), View.from_map([[distance]])), 0)


@pytest.fixture(scope="module", params=NAMES)
def kind(request):
    return EFFECTS[request.param]


def test_pixels_are_pinned_to_the_version(kind, photo):
    effect = kind(lamps=1) if "lamps" in kind.model_fields else kind()
    assert (kind.version, zlib.crc32(np.array([effect(photo, 7, depth=view) for view in views()]))) == PINNED[kind.name]


def test_the_record_replays_through_json(kind, photo):
    weathered, [record] = kind().render(photo, 3)
    drawn = json.loads(json.dumps(record))
    del drawn["effect"]
    assert np.array_equal(kind().apply(photo, **drawn), weathered)
    assert not np.array_equal(kind()(photo, 4), weathered)


@given(data=st.data(), height=st.integers(1, 150), width=st.integers(1, 150), seed=st.integers(0, 2**63))
def test_extreme_parameters_and_odd_sizes_give_an_image_without_a_warning(kind, data, height, width, seed):
    bounds = {
        name: mark for name, field in kind.model_fields.items() for mark in field.metadata if isinstance(mark, Within)
    }
    ends = {name: st.sampled_from([mark.low, mark.high]) for name, mark in bounds.items()}
    effect = kind(**data.draw(st.fixed_dictionaries({}, optional=ends)))
    odd = Geometry(horizon=-2, fov_deg=150, camera_height_m=200), Geometry(horizon=1, fov_deg=1, backdrop_m=1)
    odd += (Geometry(altitude_m=100_000),)
    view = data.draw(st.sampled_from([*views(), *map(View, odd), View.from_map([[np.inf]])]))
    with np.errstate(invalid="raise", divide="raise", over="raise"):
        assert effect(flat(170, height, width), seed, depth=view).shape == (height, width, 3)


@pytest.mark.parametrize("size", [(1920, 1080), (3840, 2160)], ids=str)
def test_looks_alike_across_sizes(kind, size, photo):
    effect = kind(shot_noise=0) if "shot_noise" in kind.model_fields else kind()

    def seen_small(size):
        weathered = effect(cv2.resize(photo[:45, :80], size), 4)
        return cv2.resize(weathered, (160, 90), interpolation=cv2.INTER_AREA).astype(float)

    assert np.abs(seen_small(size) - seen_small((640, 360))).mean() < 2


def test_every_parameter_is_described(kind):
    assert all(field["description"] for field in kind.model_json_schema()["properties"].values())


@pytest.mark.parametrize("gain", [1, 0.3, 0.01, 2.5])
def test_light_follows_the_srgb_curve(gain):
    levels = np.arange(256, dtype=np.uint8)[None, :, None].repeat(3, axis=2)
    expected = np.interp(light(levels) * gain, light(np.arange(256)), np.arange(256))
    assert np.abs(relight(levels, Lighting(gain=gain)) - expected).max() <= (0 if gain == 1 else 0.9)


@pytest.mark.parametrize(("distance", "left"), [(100, 0.05), (50, 0.05**0.5), (10, 0.05**0.1)])
def test_fog_leaves_five_percent_of_the_contrast_at_its_visibility(distance, left):
    fog = DepthFog(visibility_m=100, unevenness=0, airlight=0.5, warmth=0)
    black_target = light(fog(flat(0), 1, depth=np.full((9, 16), distance)))
    assert 1 - black_target.mean() / 0.5 == pytest.approx(left, abs=0.008)
    assert np.array_equal(
        fog(flat(0), 1, depth=[[distance]]), fog.model_copy(update={"setback_m": distance - 2})(flat(0), 1, depth=[[2]])
    )


def test_fog_follows_the_ground_plane():
    view = View(Geometry(horizon=0.3, camera_height_m=2))
    through = transmission(DepthFog(visibility_m=60, unevenness=0, airlight=0.1), depth=view)
    for row in 150, 220, 350:
        distance = FOCAL * 640 * 2 / (row + 0.5 - 0.3 * 360)
        assert through[row].mean() == pytest.approx(0.05 ** (distance / 60), abs=0.015)


def test_uneven_fog_varies_about_its_visibility():
    fog = DepthFog(visibility_m=100, unevenness=0.5, airlight=1, warmth=0)
    thickness = np.array([-np.log(1 - light(fog(flat(0, 90, 160), seed, depth=[[20]]))) for seed in range(20)])
    assert thickness.mean() == pytest.approx(2.996 / 5, rel=0.04)
    assert thickness[0].std() > 0.04


def test_the_sky_turns_to_fog_though_the_backdrop_is_near():
    scene = flat(70)
    scene[:120] = 90, 150, 240
    sky = DepthFog(visibility_m=600, airlight=0.5, warmth=0, unevenness=0)(scene, 1)[:100]
    assert light(sky) == pytest.approx(0.5, abs=0.01)


def test_dust_has_its_visibility_in_green_and_takes_out_blue_first():
    grey = Dust(visibility_m=100, unevenness=0, airlight=0.05, saturation=0)
    red, green, blue = transmission(grey, depth=[[30]]).mean(axis=(0, 1))
    assert green == pytest.approx(0.05**0.3, abs=0.01)
    assert red > green + 0.015 > blue + 0.04
    far = Dust(visibility_m=10, airlight=float(light(222)), saturation=1, redness=0)(flat(0), 1, depth=[[500]])
    assert far.mean(axis=(0, 1)) == pytest.approx((222, 169, 103), abs=4)


@pytest.mark.parametrize("rate", [5, 50])
def test_rain_has_the_extinction_of_marshall_and_palmers_drops(rate):
    sizes = np.arange(0.005, 12, 0.01)
    per_cubic_metre = 8000 * np.exp(-4.1 * rate**-0.21 * sizes) * 0.01
    extinction = (per_cubic_metre * 2 * np.pi * (sizes / 2000) ** 2).sum()
    rain = Rainfall(rate_mm_h=rate, overcast=0, wetness=0, airlight=0.05)
    assert np.median(transmission(rain, depth=[[300]])) == pytest.approx(np.exp(-300 * extinction), abs=0.02)


@pytest.mark.parametrize("rate", [1, 10, 100])
def test_the_drops_bring_down_the_water_of_their_rate(rate):
    rain, sizes = Precipitation.rain(rate), np.arange(0.005, 12, 0.01)
    volumes = rain.intercept * np.exp(-rain.slope * sizes) * 0.01 * np.pi / 6 * sizes**3
    assert (volumes * rain.speed(sizes)).sum() * 3600e-6 == pytest.approx(rate, rel=0.25)


def test_streaks_are_those_of_the_drops_in_view():
    rng, rain = np.random.default_rng(0), Precipitation.rain(30)
    total = round(8000 / rain.slope * 8**3)  # every drop in a cube that holds the view
    sizes, (x, y, z) = rng.exponential(1 / rain.slope, total), rng.uniform([-4, -4, 0], [4, 4, 8], (total, 3)).T
    seen = (abs(x) < z * 0.5 / FOCAL) & (abs(y) < z * 0.5 * 9 / 16 / FOCAL) & (sizes / z > rain.smallest_seen)
    drops = rain.near_particles(stage_at(50), 10, 0, 0)
    assert len(drops) == pytest.approx(seen.sum(), rel=0.08)
    assert np.median(2 * drops[:, 3]) == pytest.approx(
        np.median(FOCAL * rain.speed(sizes[seen]) * 0.01 / z[seen]), rel=0.08
    )
    assert not len(rain.near_particles(stage_at(0.2), 10, 0, 0))


def test_a_wet_road_is_darker_under_a_dark_scene_and_brighter_under_a_bright_one():
    def road(above, wetness):
        scene = flat(110)
        scene[:162] = above
        return Rainfall(rate_mm_h=0.1, overcast=0, wetness=wetness, airlight=0.9)(scene, 1, depth=LEVEL)[220:300].mean()

    assert road(0, 1) < road(0, 0) - 20
    assert road(255, 1) > road(255, 0) + 10


@pytest.mark.parametrize(("rate", "visibility"), [(1, 800), (2.5, 400)])
def test_snow_has_the_visibility_by_which_weather_reports_grade_it(rate, visibility):
    """Moderate snow is 1 to 2.5 mm/h, or a visibility from a half to a quarter of a mile."""
    snow = Snowfall(rate_mm_h=rate, cover=0, overcast=0, airlight=0.05)
    assert -2.996 * 150 / np.log(np.median(transmission(snow, depth=[[150]]))) == pytest.approx(visibility, rel=0.2)


@pytest.mark.parametrize("cover", [0, 0.5, 1])
def test_snow_lies_on_its_share_of_the_ground_and_nowhere_else(cover):
    snow = Snowfall(rate_mm_h=0.05, cover=cover, overcast=0, airlight=0.8)
    white = np.array([light(snow(flat(60), seed, depth=LEVEL)[..., 1]) > 0.25 for seed in range(8)])
    assert white[:, 166:].mean() == pytest.approx(cover, abs=0.1)
    assert white[:, :150].mean() < 0.001


def test_low_light_scales_linear_light_and_adds_shot_and_read_noise():
    night = LowLight(exposure=0.1, **PLAIN_NIGHT | {"shot_noise": 0.002})
    green = light(night(flat(200, 100, 1280), 1))[..., 1]
    signal = 0.1 * light(200)
    assert green.mean() == pytest.approx(signal, rel=0.02)
    assert green.var() == pytest.approx(0.002 * signal + np.exp(2.18 * np.log(0.002) + 1.2), rel=0.05)


def test_at_night_the_sky_is_darker_than_the_road():
    scene = flat(110)
    scene[:120] = 150, 190, 250
    night = LowLight(exposure=0.1, **PLAIN_NIGHT | {"dark_sky": 1})(scene, 1)
    assert night[:100].mean() < night[200:].mean() / 2


def test_lamps_are_on_vehicles_alone():
    night = LowLight(exposure=0.01, lamps=1, **PLAIN_NIGHT)
    street = flat(90, 200, 301)
    for _, x0, y0, x1, y1 in CARS:
        street[y0:y1, x0:x1] = 20
    street[108:113, 44:50] = street[108:113, 90:96] = 120, 20, 20
    bright = night(street, 1, depth=views()[1]).max(axis=2) > 150
    lamps = cv2.connectedComponentsWithStats(bright[90:135, 40:100].astype(np.uint8))[3][1:] + np.array([40, 90])
    assert all(np.abs(lamps - own).max(axis=1).min() < 4 for own in [(47, 110), (93, 110)])
    bright[90:135, 40:100] = bright[88:100, 200:215] = False
    assert not bright.any()


def under_a_sky():
    scene = flat(0)
    scene[:162] = 60, 110, 230
    return scene


@pytest.mark.parametrize("angle", [8, 15, 25])
def test_glare_follows_stiles_and_holladay(angle):
    glare = SunGlare(strength=1, elevation_deg=4, azimuth_deg=0, warmth=0)
    row = round(162 + 640 * FOCAL * np.tan(np.radians(angle - 4)))
    veil = light(glare(np.vstack([under_a_sky(), flat(0)[:100]]), 1, depth=Geometry(horizon=162 / 460)))
    assert veil[row, 320].mean() == pytest.approx(10 * np.pi / angle**2, rel=0.06)


def test_the_sun_is_behind_a_wall():
    glare, scene = SunGlare(strength=1, elevation_deg=4, azimuth_deg=0), under_a_sky()
    assert glare(scene, 1, depth=LEVEL)[123, 320].min() == 255
    scene[60:, 280:360] = 0
    behind = glare(scene, 1, depth=LEVEL)
    assert behind[123, 320].max() < 80
    assert behind[123, 270].min() > 240


def test_snow_is_opaque_and_white_on_a_red_lane_and_leaves_the_middle_dark():
    lane = flat(0) + np.uint8([170, 40, 50])
    snowy = Snowfall(rate_mm_h=0.001, cover=0.7, overcast=0)(lane, 1, depth=LEVEL).astype(int)
    red, green, blue = np.median(snowy[220:260, :60].reshape(-1, 3), axis=0)
    assert 190 < red <= green <= blue < red + 15
    assert snowy[280:, 220:420, 0].mean() < lane[..., 0].mean()


def test_the_tone_curve_keeps_near_things_dark_and_the_visibility_true():
    def veil(distance, **settings):
        return light(
            DepthFog(visibility_m=100, unevenness=0, warmth=0, **settings)(flat(0), 1, depth=[[distance]])
        ).mean()

    assert veil(5, airlight=0.6, tone_curve=1) < veil(5, airlight=0.6) / 4
    assert veil(100, airlight=0.6, tone_curve=1) == pytest.approx(0.95 * 0.6, abs=0.005)
    assert DepthFog().tone_curve > DepthFog(airlight=0.6).tone_curve == 0


def test_lens_drops_have_their_angular_size_and_show_the_scene_upside_down():
    ramp = flat(0) + np.linspace(0, 255, 360).astype(np.uint8)[:, None, None]
    drops, widths = LensDrops(coverage=0.02, diameter_mm=4, glass_cm=5, opacity=1), []
    for seed in range(20):
        wet = drops(ramp, seed)[..., 0].astype(int)
        changed = cv2.morphologyEx((wet != ramp[..., 0]).astype(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5)))
        for x, y, width, height, area in cv2.connectedComponentsWithStats(changed)[2][1:]:
            if 0 < x < 640 - width and 100 < y < 260 - height and area > 0.76 * width * height:
                widths.append(np.sqrt(4 * area / np.pi))
                assert wet[y + height // 3, x + width // 2] > wet[y + 2 * height // 3, x + width // 2]
    assert np.median(widths) == pytest.approx(640 * FOCAL * 4 / 50, rel=0.15)


def test_a_perfect_camera_changes_nothing(photo):
    assert np.array_equal(Camera(**PERFECT_CAMERA)(photo, 1), photo)


def test_the_camera_has_its_blur_exposure_and_compression(photo):
    edge = flat(0, 8, 1000)
    edge[:, 500:] = 255
    slope = np.diff(Camera(**PERFECT_CAMERA | {"blur": 4})(edge, 1)[0, :, 0].astype(float))
    assert np.sqrt(np.cov(np.arange(len(slope)), aweights=slope, ddof=0)) == pytest.approx(4, rel=0.05)
    assert light(Camera(**PERFECT_CAMERA, exposure_ev=1)(flat(100), 1)).mean() == pytest.approx(
        2 * light(100), rel=0.02
    )
    jpeg = cv2.imdecode(cv2.imencode(".jpg", photo[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 20])[1], cv2.IMREAD_COLOR_RGB)
    assert np.array_equal(Camera(**PERFECT_CAMERA | {"jpeg_quality": 20})(photo, 1), jpeg)
