"""From the bytes that boards print to the lines of a CSV file."""

import random
import re

import pytest

from edgernn.data.board_output.earlier_names import earlier_names
from edgernn.data.board_output.lines import LONGEST_LINE, LineCutter
from edgernn.data.board_output.recording import Recording

COUNT = 20
ESP_BOOT = (
    "rst:0x1 (POWERON_RESET),boot:0x13\nload:0x3fff0030,len:1344\n"
    "I (31) boot: ESP-IDF v5.1\nI (45) cpu_start: cpu freq: 160000000 Hz\n"
)


def printed(form, count=COUNT):
    return "".join(form.format(n) + "\n" for n in range(count))


@pytest.fixture
def table(tmp_path):
    def lines_of_file(text, pause_before=None):
        recording, clock = Recording(tmp_path / "label", None, []), 0.0
        for line in LineCutter().feed(text.encode()):
            clock += 0.02 if pause_before and line.startswith(pause_before) else 0.001
            recording.transcript.add(line, clock)
            recording.save_new_lines()
        recording.save_all()
        return recording.file.path.read_text() if recording.file.path else None

    return lines_of_file


@pytest.mark.parametrize("end", [b"\n", b"\r", b"\r\n", b"\n\r", b"\r\r\n"])
@pytest.mark.parametrize("block", [1, 100])
def test_each_line_end_gives_the_same_lines(end, block):
    data, cutter = end.join([b"a", b"b", b"", b"\xe2\x88\x9221\xb0C", b"cut"]), LineCutter()
    lines = [line for n in range(0, len(data), block) for line in cutter.feed(data[n : n + block])]
    assert lines == ["a", "b", "", "-21\N{DEGREE SIGN}C"]


@pytest.mark.parametrize(
    "form",
    [
        *("{},2.5", "{}\t2.5", "{} 2.5", "{};2,5", "{}, 2.5,", "{},\t2.5", "\0{},2.5", "({}, 2.5)"),
        *("${} 2.5;", "/*{},2.5*/", "{}C, 2.5%", "{} \N{DEGREE SIGN}C 2.5 m/s^2"),
        *("\x1b[0;32mI (123) imu: {}, 2.5\x1b[0m", "[  1234][I][main.cpp:12] loop(): {},2.5"),
    ],
)
def test_each_way_of_printing_bare_values_gives_the_same_rows(table, form):
    text = ESP_BOOT + "5\n" + printed(form) + "1,2,3\noverflow!\n\ufffd,2\n1\x002,3\n1.2.3,4\n"
    assert table(text) == printed("{},2.5")


@pytest.mark.parametrize(
    ("form", "header"),
    [
        ("a:{} b:2.5", "a,b"),
        ("a={}, b=2.5", "a,b"),
        ("a {} b 2.5", "a,b"),
        ("a:{}b:2.5", "a,b"),
        ("a = {} | b = 2.5", "a,b"),
        ('{{"a": {}, "b": 2.5}}', "a,b"),
        ("a:{}\nb:2.5\n", "a,b"),
        (">a:{}\n>b:1627551892437:2.5\N{SECTION SIGN}km|g", "a,b"),
        ("I (12) imu: a={}g b=2.5 dps", "a,b"),
        ("[00:00:01.234,567] <inf> main: a: {} b: 2.5", "a,b"),
        ("#RP={},2.5", "RP_1,RP_2"),
        ("Yaw, Pitch: {}, 2.5", "Yaw,Pitch"),
        ("Temp (C): {}, RH [%]: 2.5", "Temp (C),RH [%]"),
        ("Sensor 1: {}\nSensor 2: 2.5", "Sensor 1,Sensor 2"),
        ("ch[0]={} ch[1]=2.5", "ch[0],ch[1]"),
        ("ACC,{}\nGYR,2.5", "ACC,GYR"),
        ("I (1) acc: x={}\nI (2) gyro: x=2.5", "acc x,gyro x"),
        ("Accel: x={} Gyro: x=2.5", "Accel x,Gyro x"),
        ("{} C\n2.5 %", "column_1 (C),column_1 (%)"),
    ],
)
def test_each_name_gets_a_column(table, form, header):
    assert table(ESP_BOOT + printed(form)) == f"{header}\n" + printed("{},2.5")


@pytest.mark.parametrize(
    "form",
    [
        "ax:{} ay:2 az:3\ngx:4 gy:5 gz:6",
        "Acceleration X: {}, Y: 2, Z: 3\nRotation X: 4, Y: 5, Z: 6",
        "X: {}  Y: 2  Z: 3  m/s^2\nX: 4  Y: 5  Z: 6  uT",
        "t:{0} ax:2 ay:3\nt:{0} gx:4 gy:5 gz:6",
    ],
)
def test_sensors_that_take_turns_share_no_column(table, form):
    header, rows = table(printed(form)).split("\n", 1)
    assert len(set(header.split(","))) == 6 and rows == printed("{},2,3,4,5,6")


def test_titles_above_lines_tell_their_names_apart(table):
    header, rows = table(printed("Accel:\n X = {}\nGyro:\n X = 5\n")).split("\n", 1)
    assert header == "Accel X,Gyro X" and printed("{},5").endswith(rows) and len(rows) > 80


@pytest.mark.parametrize("between", [" ", "\n"])
def test_names_may_come_in_any_order(table, between):
    rng, text = random.Random(0), "a:0 b:100 c:200\n"
    for n in range(1, COUNT):
        text += between.join(rng.sample([f"a:{n}", f"b:{n + 100}", f"c:{n + 200}"], 3)) + "\n"
    rows = "".join(f"{n},{n + 100},{n + 200}\n" for n in range(COUNT))
    assert table(text) == "a,b,c\n" + rows


def test_a_row_of_several_lines_begins_after_the_boards_pause(table):
    text = "g:99\n" + printed("a:{0}\ng:{0}") + "a:99\n"
    assert table(text, pause_before="a") == "g,a\n" + printed("{0},{0}")


def test_a_lost_line_is_marked_and_shifts_no_later_value(table):
    text = printed("a:{0}\ng:{0}").replace("a:7\n", "")
    assert table(text) == "a,g\n" + printed("{0},{0}").replace("\n7,", "\nnan,")


@pytest.mark.parametrize(
    "start",
    [
        "3\n2\n1\nx,y\n",
        "i2c 0 104\ni2c 1 118\ni2c 2 119\nx,y\n",
        "12,-4\nx,y\n",
        "x,y\n1\n2\n3\n",
        "Hello, world\n# x,y\nms,g\nMPU6050 online\n",
        printed("{} 0 104", 30) + "x,y\n",
    ],
)
def test_what_a_board_prints_as_it_starts_is_left_out(table, start):
    assert table(start + printed("{},2.5")) == "x,y\n" + printed("{},2.5")


@pytest.mark.parametrize("header", ["", "level\n"])
def test_a_countdown_is_no_part_of_a_single_column(table, header):
    assert table(f"5\n4\n3\n2\n1\n{header}" + printed("{}.5")) == header + printed("{}.5")


@pytest.mark.parametrize("message", ["Buffer full, dropping data", "low battery", "battery: 3.7"])
def test_a_message_among_the_rows_changes_nothing(table, message):
    rows = printed("{},2.5")
    assert table(f"x,y\n{rows}{message}\n{rows}") == f"x,y\n{rows}{rows}"


def test_rows_before_a_restart_are_kept_and_each_header_names_its_own(table):
    rows = printed("{},2.5")
    assert table(f"{rows}x,y\n{rows}y,x\n{rows}") == f"x,y\n{rows}{rows}" + printed("2.5,{}")


@pytest.mark.parametrize(
    ("form", "failed", "marked"),
    [
        ("{},2.5", "nan,nan", "nan,nan"),
        ("{},2.5", "nan", "nan,nan"),
        ("{},2.5", "ovf,1", "nan,1"),
        ("{},2.5", ",1", "nan,1"),
        ("{},2.5", "1,", "1,nan"),
        ("{},2.5", ",", "nan,nan"),
        ("{}C,2.5%", "nan,1%", "nan,1"),
        ("a:{}C b:2.5", "a:nan b:-inf", "nan,nan"),
    ],
)
def test_a_reading_that_failed_keeps_its_place(table, form, failed, marked):
    rows, gap = printed("{},2.5"), printed(marked)
    assert table(printed(form) + printed(failed) + printed(form)).endswith(rows + gap + rows)


def test_words_under_a_header_and_empty_lines_between_gestures_stay(table):
    text = "label,x,y\n" + printed("walk,{},2") + "\n" + printed("run,{},3")
    assert table(text) == text


@pytest.mark.parametrize("form", ["0x{},0xFF", "{}:2:3", "{},2*4F", "Sample {}: 1,2", "Waiting..."])
def test_a_line_that_is_not_understood_gives_no_row(table, form):
    assert table(printed(form)) is None


def test_no_part_of_an_overlong_line_is_read(table):
    assert table(printed("{}") + "1" * 2 * LONGEST_LINE + "\n") == printed("{}")


def test_the_last_row_that_was_asked_for_does_not_wait_for_a_rare_name(tmp_path):
    recording = Recording(tmp_path / "label", 3 * COUNT, [])
    for line in (f"battery:4\n{printed('a:{} b:2')}" * 3).splitlines():
        recording.transcript.add(line, 0.0)
        recording.save_new_lines()
    assert not recording.has_enough(is_quiet=False) and recording.has_enough(is_quiet=True)
    assert recording.file.path.read_text().endswith("nan,18,2\nnan,19,2\n")


def test_a_name_that_ends_before_the_readings_begin_is_no_column(table):
    text = printed("calibrating: {}%", 5) + printed("a:{} b:2.5")
    assert table(text) == "a,b\n" + printed("{},2.5")


def test_rows_before_a_header_that_repeats_are_kept(table):
    rows = printed("{},2.5", 5)
    assert table(f"{rows}x,y\n{rows}x,y\n{rows}") == f"x,y\n{rows}{rows}{rows}"


def test_two_lines_that_ran_together_give_no_row(table):
    lines, rows = printed("a:{} b:2.5"), printed("{},2.5")
    assert table(f"{lines}a:7 b:2.a:8 b:2.5\n{lines}") == f"a,b\n{rows}{rows}"


@pytest.mark.parametrize(
    ("titles", "groups"),
    [
        (("Accelerometer", "Gyroscope"), ("Accelerometer", "Gyroscope")),
        (("--- Accel ---", "--- Gyro ---"), ("Accel", "Gyro")),
        (("[acc]", "[gyro]"), ("acc", "gyro")),
        (("Sensor 1", "Sensor 2"), ("Sensor 1", "Sensor 2")),
    ],
)
@pytest.mark.parametrize("form", ["x:{0} y:2", "x = {0}\ny = 2", "{0},2"])
def test_titles_of_any_style_tell_like_values_apart(table, titles, groups, form):
    text = table("x,y\n" + printed(f"{titles[0]}\n{form}\n{titles[1]}\n{form}"))
    header = ",".join(f"{group} {name}" for group in groups for name in "xy")
    assert text == f"{header}\n" + printed("{0},2,{0},2")


def test_a_line_whose_title_was_lost_goes_under_no_other(table):
    text = printed("Accel\nx:{0}\nGyro\nx:{0}.5").replace("Gyro\nx:7.5", "x:7.5")
    assert table(text) == "Accel x,Gyro x\n" + printed("{0},{0}.5").replace(",7.5", ",nan")


def test_titles_need_no_steady_order_if_the_values_are_unlike(table):
    rng = random.Random(0)
    text = "".join(rng.choice(["Accel\nx:1\n", "Gyro\nx:50\n"]) for _ in range(100))
    assert set(table(text).split("\n")[0].split(",")) == {"Accel x", "Gyro x"}


def test_messages_about_a_state_are_no_titles(table):
    rng = random.Random(0)
    text = "".join(f"{rng.choice(['Moving', 'Still'])}\nx:{n}\n" for n in range(100))
    assert table(text) == "x\n" + printed("{}", 100)
    assert table(printed("LED on\nx:{0}\nLED off\nx:{0}")) == "x\n" + printed("{0}\n{0}")


@pytest.mark.parametrize("form", ["x:{} y:{}\n", "x:{}\ny:{}\n", "{},{}\n"])
def test_unlike_ranges_in_turn_share_no_column(table, form):
    text = printed(form.format("0.{0}", 1) + form.format("5{0}", 60).strip())
    header = "first x,first y,second x,second y\n"
    assert table(f"x,y\n{text}") == header + printed("0.{0},1,5{0},60")


def test_spreads_tell_turns_apart_and_a_lost_line_swaps_none(table):
    rng = random.Random(0)
    readings = [
        ",".join(f"{rng.gauss(0, spread):.3f}" for _ in range(3))
        for _ in range(100)
        for spread in (1, 100)
    ]
    printed_lines = "".join(f"{line}\n" for line in readings[:61] + readings[62:])
    readings[61] = "nan,nan,nan"
    rows = [f"{one},{other}" for one, other in zip(readings[::2], readings[1::2], strict=True)]
    assert table(printed_lines).splitlines()[1:] == rows


@pytest.mark.parametrize(
    "rows", ["0\n1\n", "5.5,0\n5.5,1\n", "21.0\n21.1\n", "0\n90\n0\n-90\n", "7,0\n7,255\n"]
)
def test_a_flag_or_a_wave_stays_one_column(table, rows):
    assert table(rows * 30) == rows * 30


@pytest.mark.parametrize(
    ("header", "message", "form"),
    [
        ("ax ay az", "Adafruit MPU6050 test", "{} 2 3"),
        ("ax\tay", "MPU6050, rev2", "{}\t2"),
        ("weight", "Tare", "{}.5"),
        ("flow", "Zeroed", "{}.5"),
        ("x,y", "EVENT,tap", "{},2"),
        ("left,right", "ALARM,high", "{},2"),
    ],
)
@pytest.mark.parametrize("rows_before", [-1, 0, 2, 10])
def test_a_message_does_not_replace_the_header(table, header, message, form, rows_before):
    lines = [header, *printed(form).splitlines()]
    expected = re.sub("[ \t]", ",", "\n".join(lines))
    lines.insert(rows_before + 1, message)
    assert table("\n".join(lines) + "\n") == f"{expected}\n"


def test_a_message_is_no_header_for_rows_that_have_none(table):
    rows = printed("{},2")
    assert table(f"{rows}EVENT,tap\n{rows}") == rows * 2
    assert table("Adafruit test\n" + printed("{} 2")) == rows


def test_a_header_of_other_quantities_gets_other_columns(table):
    text = "ax,ay\n" + printed("{},2") + "gx,gy\n" + printed("{},3")
    assert table(text) == "ax,ay,gx,gy\n" + printed("{},2,nan,nan") + printed("nan,nan,{},3")


@pytest.mark.parametrize(
    "form", ["{} 1,013.25", "{};1,013.25", "{}\t1,013.25", "{}, 1,013.25", "a:{} b:1,013.25 hPa"]
)
def test_a_thousands_separator_splits_no_value(table, form):
    text = printed(form.replace("1,013", "999")) + printed(form)
    assert table(text).endswith(printed("{},999.25") + printed("{},1013.25"))


@pytest.mark.parametrize(
    "form",
    [
        "{} (3.0)",
        "{},(3.0)",
        "a:{} b:(3.0)",
        "{} 1,013",
        "{},5;1.013,25",
        "p: 101,300 Pa",
        "1,013.{}",
        "temp={},5 hum=45,3",
    ],
)
def test_a_number_that_can_be_read_in_two_ways_gives_no_row(table, form):
    assert table(printed(form)) is None


@pytest.mark.parametrize("form", ["{},100,200.5", "t:{} xy:100, 200.5", "t({}) x(100) y(200.5)"])
def test_commas_and_brackets_between_values_stay_so(table, form):
    assert table(printed(form)).endswith(printed("{},100,200.5"))


MOVING = [(0.1, 1), (-0.1, 1), (1, 1)]  # the level and the deviation of each column
RESTING = [(0.02, 0.005), (0.05, 0.005), (0.98, 0.005)]
WEATHER = [(21, 0.3), (45, 0.5), (1013, 0.5)]


@pytest.mark.parametrize(
    ("earlier", "later", "decimals", "is_taken"),
    [
        (MOVING, RESTING, (3, 3), True),
        (RESTING, MOVING, (3, 3), True),
        ([(0, 100)] * 3, [(0.2, 0.1)] * 3, (2, 2), True),
        (WEATHER, [(23, 0.1), (41, 1), (1009, 0.2)], (1, 1), True),
        ([(0, 8000)] * 3, WEATHER, (0, 0), False),
        ([(0, 200), (0, 200), (1000, 200)], WEATHER, (0, 1), False),
        (WEATHER, [(21, 0.3), (5, 0.5), (1013, 0.5)], (1, 1), False),
    ],
)
def test_names_are_taken_only_from_a_like_recording(tmp_path, earlier, later, decimals, is_taken):
    rng = random.Random(0)
    (tmp_path / "a").mkdir()
    for name, columns, places in zip(("a_1", "a_2"), (earlier, later), decimals, strict=True):
        rows = [",".join(f"{rng.gauss(*c):.{places}f}" for c in columns) for _ in range(200)]
        header = ["x,y,z"] if name == "a_1" else []
        (tmp_path / f"a/{name}.csv").write_text("\n".join(header + rows))
    assert bool(earlier_names(tmp_path / "a/a_2.csv", "none")) == is_taken
