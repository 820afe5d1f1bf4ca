"""What a column's name hints at. A name alone decides nothing: the values must bear it out."""

import re
from enum import Enum, auto

from edgernn.data.names import pieces_of, plain, vocabulary, words_in

DATE_WORDS = vocabulary("date datetime datum fecha дата 日期 日付")
TIME_WORDS = DATE_WORDS | vocabulary(
    "time timestamp stamp epoch unix unixtime utc elapsed uptime runtime millis "
    "micros zeit zeitstempel zeitpunkt uhrzeit laufzeit tiempo temps horodatage tempo "
    "tijd tid czas čas aika idő zaman waktu время 时间 时间戳 時間 時刻 시간"
)
UNIT_WORDS = {  # by the seconds in each
    1e-9: vocabulary("ns nanos nanosec nanosecs nanosecond nanoseconds nsec nsecs"),
    1e-6: vocabulary(
        "us µs micros microsec microsecs microsecond microseconds usec usecs µsec mikrosek "
        "mikrosekunden microsegundos microsecondes мкс"
    ),
    1e-3: vocabulary(
        "ms millis millisec millisecs millisecond milliseconds msec msecs msek millisek "
        "millisekunden milisegundos millisecondes мс"
    ),
    1.0: vocabulary("s sec secs second seconds sek sekunden seg segundos secondes с сек 秒"),  # noqa: RUF001
    60.0: vocabulary("min mins minute minutes minuten minutos"),
    3600.0: vocabulary("h hr hrs hour hours stunde stunden hora horas heure heures"),
    86_400.0: vocabulary("day days tag tage día días jour jours"),
}
CALENDAR_WORDS = vocabulary(
    "year yr fy quarter month mnth week weekday dow day doy hour hr minute period jahr quartal "
    "monat woche wochentag tag stunde año ano trimestre mes semana día hora année mois semaine "
    "jour heure anno mese giorno ora год месяц день час 年 月 日"
)
SHORT_TIME_WORDS = vocabulary("t ts clock tick ticks timer timestep")
QUALIFIERS = vocabulary(
    "in of the since start sample log system device sensor local gps event record relative "
    "absolute host real en de"
)
ROW_NUMBER_WORDS = vocabulary("n no nr num number id idx index row unnamed")
COUNTER_WORDS = vocabulary(
    "instant sample frame step cycle cycles seq sequence counter packet zyklus ciclo zähler"
)
COUNTDOWN_WORDS = vocabulary("to until till before remaining left rul ttf life ago")
LABEL_NAMES = vocabulary(
    "label class activity gesture klasse aktivität etiqueta clase actividad classe activité "
    "étiquette etichetta метка класс 标签 ラベル"
)
WEAK_LABEL_NAMES = vocabulary("target category state")  # as often a measurement's
PEOPLE = vocabulary(
    "subject user person participant patient volunteer proband teilnehmer versuchsperson nutzer "
    "sujeto usuario sujet utilisateur utente"
)
MACHINES = vocabulary(
    "unit device machine engine asset serial station node site meter turbine vehicle group "
    "gerät maschine einheit anlage dispositivo máquina unidad equipo appareil unité macchina "
    "устройство 设备"
)
TRIALS = vocabulary("recording session trial experiment series aufnahme versuch sesión essai")
NUMBERING_WORDS = vocabulary("id no nr num number name")
ANOMALY_NAME = re.compile(
    r"(is[ _]?)?(anomal(y|ous|ie|ia)|change[ _]?point|fault|failure|attack|outlier|label|class)s?"
)


class Hint(Enum):
    TIME = auto()  # `timestamp`, `Zeit [s]`
    PERHAPS_TIME = auto()  # `t`, `ms`, `ticks`
    MENTIONS_TIME = auto()  # `dwell time`
    CALENDAR = auto()  # `year`, `hr`
    COUNTER = auto()  # `cycle`
    ROW_NUMBER = auto()  # `index`, which is often added after any sorting
    COUNTDOWN = auto()  # `RUL`, `time_to_failure`
    NOTHING = auto()


def hint_of(name: str) -> Hint:
    words = words_in(name)
    units = frozenset().union(*UNIT_WORDS.values())
    known = TIME_WORDS | CALENDAR_WORDS | SHORT_TIME_WORDS | QUALIFIERS | units
    if words & COUNTDOWN_WORDS:
        return Hint.COUNTDOWN
    if words & TIME_WORDS and words <= known:
        return Hint.TIME
    if words & CALENDAR_WORDS and words <= CALENDAR_WORDS | QUALIFIERS:
        return Hint.CALENDAR
    if words & COUNTER_WORDS and words <= COUNTER_WORDS | ROW_NUMBER_WORDS | known:
        return Hint.COUNTER
    # s1 is a sensor, T and t_in are temperatures, and h alone may be anything.
    pieces = pieces_of(name)
    is_heat = ("T" in pieces or "in" in words) and not words & units
    is_a_reading = is_heat or any(map(str.isdigit, pieces)) or (len(name) == 1 and name not in "ts")
    if words & (SHORT_TIME_WORDS | units) and words <= known and not is_a_reading:
        return Hint.PERHAPS_TIME
    if words and words <= ROW_NUMBER_WORDS:
        return Hint.ROW_NUMBER
    if words & TIME_WORDS or re.search("time|zeit", plain(name)):
        return Hint.MENTIONS_TIME
    return Hint.NOTHING


def seconds_in_unit(name: str) -> float | None:
    """Of a clock whose name states its unit."""
    words = words_in(name)
    return next((seconds for seconds, known in UNIT_WORDS.items() if words & known), None)


def is_named(name: str, kind: frozenset[str]) -> bool:
    """`unit`, `Unit Nr.` and `unit_id` are all named as units are."""
    words = words_in(name)
    words = words - NUMBERING_WORDS or words
    has_number = any(piece.isdigit() for piece in pieces_of(name))  # engine_2 is a reading of one
    return len(words) == 1 and not has_number and bool({*words, _singular(*words)} & kind)


def names_people(name: str) -> bool:
    return is_named(name, PEOPLE)


def names_machines(name: str) -> bool:
    """Also anything with an id, such as `sensor_id`, unless it is a label's or a trial's."""
    words = words_in(name)
    is_an_id = "id" in words and not is_named(name, LABEL_NAMES | WEAK_LABEL_NAMES | TRIALS)
    return is_named(name, MACHINES) or is_an_id


def names_trials(name: str) -> bool:
    return is_named(name, TRIALS)


def names_recordings(name: str) -> bool:
    return names_people(name) or names_machines(name) or names_trials(name)


def _singular(word: str) -> str:
    return (
        "activity" if word == "activities" else word.removesuffix("es" if "sses" in word else "s")
    )
