"""From the bytes that boards print to the lines of a CSV file."""

import random

import pytest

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
