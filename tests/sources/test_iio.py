import fcntl
from contextlib import closing

import numpy as np
import pytest

from edgediag.errors import SourceError, UsageError
from edgediag.signal.frames import Frame
from edgediag.sources.channels import chosen_axes
from edgediag.sources.device import CannotOpenError
from edgediag.sources.iio import IioDevice
from edgediag.sources.opening import Source, source_frames
from edgediag.sources.settings import SourceSettings
from support.devices import gaps_of, read_samples, read_until, samples_of
from support.iio import ACCELEROMETER, STAMPED, scans

COUNTS = np.random.default_rng(0).integers(-2000, 2000, (4000, 3))
TIMES_NS = 10**18 + 250_000 * np.arange(4000)
NO_TRIGGER = {"trigger/current_trigger": ""}


def opened(name="adxl355", **settings):
    device = IioDevice(SourceSettings(iio=name, **settings))
    device.open()
    return closing(device)


@pytest.mark.parametrize("combined", [False, True])
def test_either_layout_gives_scaled_samples_and_is_left_disabled(iio_tree, combined):
    channels = {"temp": "le:s16/16>>0", "anglvel_x": "le:s16/16>>0", **STAMPED}
    scales = {"in_accel_scale": 0.5, "in_accel_z_scale": 0.25, "in_accel_y_offset": -3}
    fake = iio_tree.add("adxl355", channels, combined=combined, **scales)
    # As a killed reader leaves it.
    next(fake.folder.glob("*/in_temp_en")).write_text("1\n")
    with opened() as device:
        assert fake[f"{fake.buffer}/enable"] == "1"
        fake.play(scans(COUNTS, TIMES_NS))
        items = read_samples(device.read, len(COUNTS))
    assert fake[f"{fake.buffer}/enable"] == "0"
    assert {(i.rate_hz, i.channels, i.units, i.rate_doubt) for i in items} == {
        (4000, tuple(ACCELEROMETER), ("m/s2",) * 3, "")
    }
    np.testing.assert_array_equal(samples_of(items), (COUNTS - [0, 3, 0]) * [0.5, 0.5, 0.25])


def test_a_converter_gives_volts_from_a_shared_scale(iio_tree):
    channels = {"voltage10": "be:u12/16>>2", "voltage2-voltage3": "be:s12/16>>2"}
    scales = {"in_voltage_scale": 2.0, "in_voltage-voltage_scale": 4.0}
    fake = iio_tree.add("ad7476", channels, **scales)
    with opened("ad7476") as device:
        fake.play(b"\x3f\xfc\x3f\xfc" * 2000)
        items = read_samples(device.read, 2000)
    assert (items[0].channels, items[0].units) == (tuple(channels), ("V", "V"))
    np.testing.assert_allclose(samples_of(items), [[8.19, -0.004]] * 2000, rtol=1e-6)


def test_axes_keeps_the_input_that_was_enabled(iio_tree):
    fake = iio_tree.add("ads1015", {f"voltage{number}": "le:s16/16" for number in range(4)})
    (fake.folder / "buffer0/in_voltage2_en").write_text("1\n")
    with opened("ads1015", axes=1):
        assert [fake[f"buffer0/in_voltage{number}_en"] for number in range(4)] == list("0010")


@pytest.mark.parametrize(
    ("channel", "enabled"),
    [(None, "voltage0"), ("2", "voltage2"), ("voltage0-voltage1", "voltage0-voltage1")],
)
def test_a_converter_of_one_input_at_a_time_reads_the_one_named(iio_tree, channel, enabled):
    names = ["voltage0-voltage1", *(f"voltage{number}" for number in range(4))]
    fake = iio_tree.add("ads1115", dict.fromkeys(names, "le:s16/16"))
    fake.play(np.arange(4000, dtype="<i2").tobytes())
    with closing(source_frames(SourceSettings(iio="ads1115", axes=1), channel=channel)) as items:
        assert chosen_axes(channel, next(items)) == ((0,), (enabled,))
        assert [name for name in names if fake[f"buffer0/in_{name}_en"] == "1"] == [enabled]


def test_timestamps_count_lost_samples(iio_tree):
    kept = np.r_[:1500, 1501:2500, 2800:4000]
    iio_tree.add().play(scans(COUNTS[kept], TIMES_NS[kept]))
    with opened() as device:
        items = read_samples(device.read, len(kept))
    assert [gap.lost_samples for gap in gaps_of(items)] == [1, 300]
    for frame in (item for item in items if isinstance(item, Frame)):
        np.testing.assert_array_equal(frame.samples, COUNTS[frame.first_sample : frame.next_sample])


def test_without_timestamps_a_full_buffer_is_a_gap(iio_tree):
    fake = iio_tree.add(channels=ACCELEROMETER)
    with opened() as device, fake.node.open("wb", buffering=0) as fifo:
        fcntl.fcntl(fifo, fcntl.F_SETPIPE_SZ, 1 << 19)
        fifo.write(bytes(6 * int(fake["buffer0/length"])))
        items = read_until(device.read, gaps_of)
    assert len(samples_of(items[:-1])) == int(fake["buffer0/length"])
    assert items[-1].lost_samples is None


@pytest.mark.parametrize("stamped", [False, True])
def test_a_fifth_of_the_stated_rate_is_never_trusted(iio_tree, stamped):
    fake = iio_tree.add(channels=STAMPED if stamped else ACCELEROMETER, rate_hz=10_000)
    data = scans(COUNTS, 2 * TIMES_NS if stamped else None)
    fake.play(data, None if stamped else 2000 * 6)
    with opened() as device:
        items = read_samples(device.read, 100)
    assert all("is set to 10000 Hz, but" in item.rate_doubt for item in items)


def test_the_rate_is_set_or_measured_or_asked_for(iio_tree):
    fake = iio_tree.add(rate_hz=None, in_accel_sampling_frequency=100)
    with opened(rate_hz=3906.25):
        assert fake["in_accel_sampling_frequency"] == "3906.25"
    iio_tree.add("stamped", rate_hz=None).play(scans(COUNTS, TIMES_NS))
    with opened("stamped") as device:
        assert read_samples(device.read, 1)[0].rate_hz == 4000
    silent = iio_tree.add("silent", ACCELEROMETER, rate_hz=None)
    with pytest.raises(UsageError, match=r"`rate`: .* does not state"):
        opened("silent")
    assert silent["buffer0/enable"] == "0"


def test_a_rate_that_the_driver_refuses_lists_those_that_it_has(iio_tree):
    fake = iio_tree.add(rate_hz=None, sampling_frequency_available="100 200")
    (fake.folder / "sampling_frequency").mkdir()  # Writing to it fails.
    with pytest.raises(UsageError, match=r"150 Hz.*one of: 100 200"):
        opened(rate_hz=150)


@pytest.mark.parametrize(
    ("stated", "rate_hz", "watermark"),
    [(None, 3200, 16), (32, 2000, 16), (512, 6400, 85), (None, 100, 2)],
    ids=["adxl345", "bmc150", "adxl372", "slow"],
)
def test_the_watermark_leaves_half_of_the_sensors_fifo_free(iio_tree, stated, rate_hz, watermark):
    fifo = {"buffer0/hwfifo_watermark_max": stated} if stated else {}
    fake = iio_tree.add(channels=ACCELEROMETER, rate_hz=rate_hz, **fifo)
    with opened():
        assert int(fake["buffer0/watermark"]) == watermark


@pytest.mark.parametrize(
    ("bits", "offered", "before", "after"),
    [
        (16, "0.000598 0.001196 0.002392 0.004785", 0, 3),
        (13, "0.004789 0.009578 0.019156 0.038312", 0, 3),
        (16, "0.002394 0.000598 0.001197", 1, 0),
        (16, "0.002394 0.004788 0.009576 0.019153", 0, 1),
        (16, "0.002394 0.004788 0.009576 0.019153", 3, 3),
    ],
    ids=["mpu6050", "adxl345", "8 g at most", "64 g at most", "already wider"],
)
def test_the_range_is_widened_to_16_g(iio_tree, bits, offered, before, after):
    scales = offered.split()
    channels = dict.fromkeys(ACCELEROMETER, f"le:s{bits}/16>>0") | {"timestamp": "le:s64/64>>0"}
    fake = iio_tree.add(
        channels=channels, in_accel_scale=scales[before], in_accel_scale_available=offered
    )
    fake.play(scans(COUNTS, TIMES_NS))
    with opened() as device:
        samples = samples_of(read_samples(device.read, len(COUNTS)))
    assert fake["in_accel_scale"] == scales[after]
    np.testing.assert_allclose(samples, COUNTS * float(scales[after]), rtol=1e-6)


def test_a_device_takes_its_own_trigger_or_else_a_free_timer(iio_tree):
    iio_tree.add("other", **{"trigger/current_trigger": "taken"})
    own, timed = iio_tree.add("mpu6050", **NO_TRIGGER), iio_tree.add(**NO_TRIGGER)
    taken, free = (iio_tree.add_trigger(name, sampling_frequency=100) for name in ("taken", "free"))
    iio_tree.add_trigger("mpu6050-dev1")
    with opened("mpu6050"), opened():
        assert own["trigger/current_trigger"] == "mpu6050-dev1"
        assert timed["trigger/current_trigger"] == "free"
    assert [(each / "sampling_frequency").read_text() for each in (taken, free)] == [
        "100\n",
        "4000\n",
    ]


def test_a_device_that_only_a_program_could_pace_is_refused(iio_tree):
    iio_tree.add("mcp3208", {})
    iio_tree.add(**{"trigger/current_trigger": "sysfstrig0"})
    with pytest.raises(SourceError, match="has no buffer, and polling"):
        opened("mcp3208")
    with pytest.raises(SourceError, match="triggered by a program"):
        opened()


def test_a_second_reader_is_refused_and_disturbs_nothing(iio_tree):
    fake = iio_tree.add()
    with opened():
        with pytest.raises(CannotOpenError, match="another program is using it"):
            opened()
        assert fake["buffer0/enable"] == "1"


def test_a_wrong_or_shared_name_lists_the_devices(iio_tree):
    iio_tree.add(label="drive-end")
    second = iio_tree.add()
    with pytest.raises(CannotOpenError, match="kernel may lack its driver") as error:
        opened("adxl345")
    assert "Devices: adxl355 (drive-end, iio:device0)" in str(error.value)
    with pytest.raises(CannotOpenError, match="Several"):
        opened("adxl355")
    with opened("drive-end"), opened("/dev/iio:device1"):
        assert second["buffer0/enable"] == "1"


def test_a_device_that_returns_under_another_number_is_found(iio_tree):
    with closing(Source(SourceSettings(iio=(first := iio_tree.add()).folder.name))) as source:
        first.play(scans(COUNTS, TIMES_NS))
        read_samples(lambda: source.poll(0.1), len(COUNTS))
        first.unplug()
        assert gaps_of(read_until(lambda: source.poll(0.1), gaps_of))[0].offline
        iio_tree.add().play(scans(-COUNTS, TIMES_NS))
        items = read_samples(lambda: source.poll(0.1), len(COUNTS))
    np.testing.assert_array_equal(samples_of(items), -COUNTS)
