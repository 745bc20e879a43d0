"""mmWave Studio's settings files."""

import json
from dataclasses import asdict, replace

import pytest
from hypothesis import given
from targets import coherence, edited, edits, fuzz, read_or_refuse, some_chirps
from test_rail_scans import STEPS, TARGET, rail, save

from waveformer_ros import InputError, open_capture
from waveformer_ros.cli import main
from waveformer_ros.ti.cfg import load_chirps, read_cfg

CHIRPS = some_chirps(transmitters=(1, 3), layout="2-lane-qi", frame_period_ms=50.0)
PROFILE = dict(startFreqConst=77, idleTimeConst=60, adcStartTimeConst=7, rampEndTime=40, freqSlopeConst=100)
SAMPLING = dict(numAdcSamples=64, digOutSampleRate=2000)
UNITS = "GHz", "usec", "usec", "usec", "MHz_usec"

RF = {
    "waveformType": "legacyFrameChirp",
    "rlChanCfg_t": {"rxChannelEn": "0xF", "txChannelEn": "0x5"},
    "rlAdcOutCfg_t": {"fmt": {"b2AdcBits": 2, "b2AdcOutFmt": 1}},
    "rlProfiles": [
        {"rlProfileCfg_t": {f"{k}_{u}": PROFILE[k] for k, u in zip(PROFILE, UNITS, strict=True)} | SAMPLING}
    ],
    "rlChirps": [
        {"rlChirpCfg_t": {"chirpStartIdx": at, "chirpEndIdx": at, "txEnable": mask, "startFreqVar_MHz": 0.0}}
        for at, mask in enumerate(["0x1", "0x4"])
    ],
    "rlFrameCfg_t": dict(
        chirpStartIdx=0, chirpEndIdx=1, numLoops=1, numFrames=40, framePeriodicity_msec=50, triggerSelect=1
    ),
}
CAPTURE = {"rlDevDataFmtCfg_t": {"iqSwapSel": 1, "chInterleave": 1}, "rlDevLaneEnable_t": {"laneEn": "0x3"}}
JSON = json.dumps({"mmWaveDevices": [{"rfConfig": RF, "rawDataCaptureConfig": CAPTURE}]})

SECTIONS = {
    "channel": dict(tx0En=1, tx1En=0, tx2En=1, rx0En=1, rx1En=1, rx2En=1, rx3En=1),
    "adc": dict(bitsVal=2, formatVal=1, IQSwap=1),
    "lvdslane": dict(lane1En=1, lane2En=1, lane3En=0, lane4En=0),
    "profile": PROFILE | SAMPLING,
    "chirp": dict(chirpStartIdx=1, chirpEndIdx=1, tx1Enable=0, tx2Enable=0, tx3Enable=1),
    "frame": dict(fchirpStartIdx=0, fchirpEndIdx=1, frameCount=40, loopCount=1, periodicity="50,0", triggerSelect=0),
}
XML = "<configuration>{}</configuration>".format(
    "".join(
        f"<apiname_{name}_cfg>"
        + "".join(f'<param name="{key}" value="{value}" />' for key, value in values.items())
        + f"</apiname_{name}_cfg>"
        for name, values in SECTIONS.items()
    )
)

LUA = """
local radar = {samples = 2^6, slope = 100}
radar.rate = 4000 / 2
MIMO, part = true, ar1.ReadRegister(0xFFFFE214, 0, 31)
ar1.ChanNAdcConfig(1, 0, 1, 1, 1, 1, 1, 2, 1, 1)
ar1.LVDSLaneConfig(0, 1, 1, 0, 0, 1, 0, 0)
if part == 1843 then gain = 30 else gain = 24 end
if (ar1.ProfileConfig(0, 77, 60, 7, 40, 0, 0, 0, 0, 0, 0,
        radar.slope, 0, radar["samples"], radar.rate, 0, 0, gain) == 0) then
    WriteToLog("done\\n", "green")
end
--[[ ar1.ChirpConfig(1, 1, 0, 0, 0, 0, 0, 0, 1, 0) ]]
ar1.ChirpConfig(0, 1, 0, 0, 0, 0, 0, 1, 0, 0)
if not MIMO then last = 0 else last = 1; ar1.ChirpConfig(1, 1, 0, 0, 0, 0, 0, 0, 0, 1) end
function row() ar1.FrameConfig(0, last, 40, 1, PERIOD, 0, 0, 1) end
PERIOD = 50
for i = 1, 12 do row() end
"""

LOG = "".join(
    f"03-May-2026 10:00:00: API:{line},\r\n"
    for line in (
        "select_chip_version,XWR1843,0",
        "ChannelConfig,5,15,0",
        "AdcOutConfig,2,1,0",
        "DataFmtConfig,15,2,1,1,1,0",
        "LaneConfig,3,0",
        "LvdsLaneConfig,0,1,0",
        "ProfileConfig,0,1435384036,6000,700,4000,0,0,621,0,256,10000,0,0,30,0",
        "ProfileConfig,0,1435384036,6000,700,4000,0,0,2071,0,64,2000,0,0,30,0",
        "ProfileConfig,0,1435384036,6000,700,4000,0,0,2071,0,640,2000,0,0,30,-1",
        "ChirpConfig,0,0,0,0,0,0,0,1,0",
        "ChirpConfig,1,1,0,0,0,0,0,4,0",
        "FrameConfig,0,1,40,1,10000000,0,128,0",
        "AdvancedFrameConfig,1,0,0,0,2,1,10000000,0",
    )
)
FILES = {"a.mmwave.json": JSON, "a.xml": XML, "a.lua": LUA, "a_LogFile.txt": LOG}


def written(tmp_path, name, old="", new=""):
    assert old in FILES[name]
    (tmp_path / name).write_text(FILES[name].replace(old, new))
    return tmp_path / name


@pytest.mark.parametrize("name", FILES)
def test_each_kind_of_file_gives_the_same_chirps(tmp_path, capsys, name):
    cfg = read_cfg(path := written(tmp_path, name))
    assert cfg.chirps.slope_mhz_us == pytest.approx(100, abs=0.025)  # the device's step is 48 kHz/us
    assert asdict(replace(cfg.chirps, slope_mhz_us=100)) == asdict(CHIRPS)
    assert (cfg.frames, cfg.triggered, cfg.obstacles) == (40, False, ())
    assert main(["inspect", "--json", str(path)]) == 0
    assert json.loads(capsys.readouterr().out)["transmitter_order"] == "1 3"


def test_a_60_ghz_device_logs_in_other_units(tmp_path):
    text = LOG.replace("1435384036", "1509949440").replace("2071", "2762")
    (tmp_path / "a.txt").write_text(text.replace("XWR1843", "IWR6843"))
    chirps = read_cfg(tmp_path / "a.txt").chirps
    assert (chirps.start_ghz, chirps.slope_mhz_us) == pytest.approx((60.75, 100), abs=0.02)
    (tmp_path / "a.txt").write_text(text.partition("\n")[2])
    assert read_cfg(tmp_path / "a.txt").chirps == chirps
    (tmp_path / "a.txt").write_text(text.partition("\n")[2].replace("1509949440", "1491308089").replace("2762", "400"))
    with pytest.raises(InputError, match="either 80 or 60 GHz"):
        read_cfg(tmp_path / "a.txt")


def test_a_script_is_never_run(tmp_path):
    read_cfg(written(tmp_path, "a.lua", "PERIOD = 50", f'PERIOD = 50 io.open("{tmp_path}/ran", "w") while true do end'))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("a.mmwave.json", "mmWaveDevices", "configUsed", "not its .setup.json"),
        ("a.mmwave.json", "[{", "[{}, {", "cascaded"),
        ("a.mmwave.json", "legacy", "advanced", "plain frames"),
        ("a.mmwave.json", '"triggerSelect": 1', '"triggerSelect": 2', "hardware trigger"),
        ("a.mmwave.json", '"b2AdcOutFmt": 1', '"b2AdcOutFmt": 0', "real"),
        ("a.mmwave.json", '"0x4"', '"0x5"', "one transmitter a chirp"),
        ("a.mmwave.json", "numAdcSamples", "samples", "lacks numAdcSamples"),
        ("a.mmwave.json", "}]}", "", "not valid JSON"),
        ("a.xml", "apiname_frame", "apiname_other", "lacks apiname_frame_cfg"),
        ("a.xml", '"tx1En" value="0"', '"tx1En" value="1"', "chirp.transmitters"),
        ("a.xml", "</configuration>", "", "not valid XML"),
        ("a.lua", "radar.slope", "gain", "argument 12 of ar1.ProfileConfig"),
        ("a.lua", "row() end", "PERIOD = PERIOD + i end", "argument 5 of ar1.FrameConfig"),
        ("a.lua", "not MIMO", "part", "argument 2 of ar1.FrameConfig"),
        ("a.lua", "0, 0, 1) end\nPERIOD", "0, 0, 2) end\nPERIOD", "hardware trigger"),
        ("a.lua", "ar1.ChanNAdcConfig", "--", "lacks ar1.ChanNAdcConfig"),
        ("a.lua", "then gain", "gain", "not valid Lua"),
        ("a_LogFile.txt", ",128,0", ",128,-3", "successful API:FrameConfig"),
        ("a_LogFile.txt", ",10000000,0,128,0", "", "is the log cut"),
    ],
)
def test_a_wrong_or_ambiguous_file_is_refused(tmp_path, name, old, new, message):
    with pytest.raises(InputError, match=message):
        load_chirps(written(tmp_path, name, old, new), {})


@pytest.mark.parametrize("fired", [(1,), (1, 1), (1, 3)])
def test_the_samples_show_whether_an_xml_without_transmitters_fired_only_one(tmp_path, fired):
    chirps = replace(CHIRPS, transmitters=fired)
    save(tmp_path, rail(chirps, noise=0.3), chirps)
    options = {"cfg": written(tmp_path, "a.xml", '"tx3Enable" value="1"', '"tx3Enable" value="0"'), "raster": STEPS}
    if fired == (1, 3):
        with pytest.raises(InputError, match="--transmitters"):
            open_capture(tmp_path, **options)
        options["transmitters"] = fired
    assert coherence(open_capture(tmp_path, **options), TARGET) > 0.91  # the noise alone leaves 0.92


@pytest.mark.parametrize("name", FILES)
@fuzz
@given(edits)
def test_a_damaged_file_is_read_or_refused(tmp_path, name, changes):
    (tmp_path / name).write_bytes(edited(FILES[name].encode(), changes))
    read_or_refuse(lambda: load_chirps(tmp_path / name, {}))
