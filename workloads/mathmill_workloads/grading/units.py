"""Separates a value from the unit written after it."""

import re

from mathmill_workloads.grading.notation import without_text_commands

_SYNONYMS = (
    "mm millimeter millimetre 毫米",
    "cm centimeter centimetre 厘米",
    "dm decimeter decimetre 分米",
    "m meter metre 米",
    "km kilometer kilometre 千米 公里",
    "in inch inches 英寸",
    "ft foot feet 英尺",
    "yd yard",
    "mi mile 英里",
    "mg milligram 毫克",
    "g gram 克",
    "kg kilogram 千克 公斤",
    "lb pound 磅",
    "oz ounce",
    "ml milliliter millilitre 毫升",
    "l liter litre 升",
    "s sec second 秒",
    "min minute 分钟",
    "h hr hour 小时",
    "day 天",
    "week 周",
    "year yr 年",
    "dollar 美元",
    "cent 美分",
    "^\\circ degree 度",
    "rad radian 弧度",
    "am",
    "pm",
)
_KNOWN_UNITS = {
    name + plural: names.split()[0]
    for names in _SYNONYMS
    for name in names.split()
    for plural in (["", "s"] if len(name) > 1 else [""])
}
_POWER_MARKERS = {
    2: re.compile(r"^(?:square |sq |平方)|\^\{2\}$"),
    3: re.compile(r"^(?:cubic |立方)|\^\{3\}$"),
}

_POWER = r"(?:\^\{[23]\})?"
_WRITTEN = r"\\text\{(?:[^{}\d\\,;]|\^\{[23]\})+\}"
_CHINESE = r"[\u4e00-\u9fff]{1,6}"
# Short runs of letters are products of variables, unless they spell a common unit.
_ABBREVIATION = "[cdkm]m|[km]g|m[lL]|ft|lbs?|oz|mph|min|hrs?|sq"
_WORD = rf"(?:(?<= )[a-zA-Z]{{4,}}|(?<=\d )[a-z][aeiou][a-z]|{_ABBREVIATION})\b"
_FIRST = rf"\^\\circ(?: ?[CF]\b)?|{_WRITTEN}|{_CHINESE}|{_WORD}|\((?:[a-zA-Z ]{{3,}}|{_CHINESE})\)"
_NEXT = rf"{_WRITTEN}|{_CHINESE}|[a-zA-Z]{{2,}}+\.?|/ ?[a-zA-Z]*+|\\cdot(?= ?\\text)"
_UNIT = re.compile(rf"(?:(?<=[\d}})])|(?<=\\pi)) ?((?:{_FIRST}){_POWER}(?: ?(?:{_NEXT}){_POWER})*+)$")
_FUNCTION = re.compile(r"\\(?:sin|cos|tan|cot|sec|csc)")
_LETTER_UNIT = re.compile(rf"([-\d.,]+)( ?)([mgshL]{_POWER}(?:/[sh]{_POWER})?)")
# Words that scale, negate or blur the value are not units.
_CHANGES_VALUE = re.compile(
    r"\b(?:or|and|not|no|maybe|perhaps|possibly|probably|unless|wrong|incorrect|least|most|than|plus|minus"
    r"|^squared|^cubed|factorial|half|halves|dozen|pi|sin|cos|tan|log"
    r"|(?:hundred|thousand|[a-z]+illion)(?:th)?s?|(?:third|(?:four|fif|six|seven|eigh|nin|ten)th)s"
    r"|zero|two|three|four|five|six|seven|eight|nine|ten|negative|doubled|tripled)\b(?!-[a-z]{4})|n't"
    r"|[或不半万亿错?]|以[上下]|[千百](?![米克瓦帕])|多$|左右|[至到点之][一二三四五六七八九十]",
    re.IGNORECASE,
)


def split_unit(answer: str) -> tuple[str, str]:
    """The value and the unit of a normalised answer. The unit is empty if there is none."""
    match = _UNIT.search(answer)
    if not match or changes_value(unit := without_text_commands(match[1])):
        return answer, ""
    if unit.startswith("^") and _FUNCTION.search(answer):
        return answer, ""  # The degrees belong to the function's argument.
    return answer[: match.start()], unit


def changes_value(unit: str) -> bool:
    return bool(_CHANGES_VALUE.search(unit))


def split_letter_unit(answer: str, *, spaced: bool) -> tuple[str, str]:
    """Like `split_unit`, for a number and a unit such as `m` that could also be a variable."""
    match = _LETTER_UNIT.fullmatch(answer)
    return (match[1], match[3]) if match and (match[2] or not spaced) else (answer, "")


def units_conflict(first: str, second: str) -> bool:
    known = {_known_unit(unit) for unit in (first, second)}
    return len(known) == 2 and None not in known


def _known_unit(unit: str) -> tuple[str, int] | None:
    """The usual name of a unit, and its power."""
    name, power = unit.lower().replace(".", ""), 1
    for exponent, marker in _POWER_MARKERS.items():
        if marker.search(name):
            name, power = marker.sub("", name).strip(), exponent
    return (_KNOWN_UNITS[name], power) if name in _KNOWN_UNITS else None
