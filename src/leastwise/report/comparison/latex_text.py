"""Any text as LaTeX that prints it, in ASCII wherever LaTeX has a name for the character."""

import re
import unicodedata

from leastwise.report.document import one_line

# pdflatex stops at a character that its fonts lack, so it is given the code point instead.
FALLBACK = r"\unicodechar"
FALLBACK_DEFINITION = (
    rf"\providecommand{{{FALLBACK}}}[2]{{\ifdefined\Umathcode#1\else{{\tiny[U+#2]}}\fi}}"
)

_COMMANDS = {
    "\\": "textbackslash",
    "^": "textasciicircum",
    "~": "textasciitilde",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
    "'": "textquotesingle",
    "`": "textasciigrave",
    "–": "textendash",
    "—": "textemdash",
    "‘": "textquoteleft",
    "’": "textquoteright",
    "“": "textquotedblleft",
    "”": "textquotedblright",
    "…": "dots",
    "°": "textdegree",
    "€": "texteuro",
    "£": "pounds",
    "¥": "textyen",
    "‰": "textperthousand",
    "§": "S",
    "ß": "ss",
    "æ": "ae",
    "Æ": "AE",
    "œ": "oe",
    "Œ": "OE",
    "ø": "o",
    "Ø": "O",
    "ł": "l",
    "Ł": "L",
    "ı": "i",
}
_MATHS = {
    "µ": r"\mu",
    "ς": r"\varsigma",
    "×": r"\times",
    "±": r"\pm",
    "·": r"\cdot",
    "≤": r"\leq",
    "≥": r"\geq",
    "−": "-",
    "¹": "^1",
    "²": "^2",
    "³": "^3",
}
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"  # those that maths has a command for

# By combining mark: the accents that LaTeX's default fonts have.
_ACCENTS = {
    "\u0300": "`",
    "\u0301": "'",
    "\u0302": "^",
    "\u0303": "~",
    "\u0304": "=",
    "\u0306": "u",
    "\u0307": ".",
    "\u0308": '"',
    "\u030a": "r",
    "\u030b": "H",
    "\u030c": "v",
    "\u0327": "c",
}


def escaped(text: str) -> str:
    composed = unicodedata.normalize("NFC", one_line(text))
    latex = "".join(map(_character, composed))
    latex = re.sub(r"\\textasciicircum\{\}(\d+(\.\d+)?)", r"$^{\1}$", latex)  # a power
    return re.sub(r"-(?=-)", "-{}", latex)  # two hyphens would join into a dash


def _character(character: str) -> str:
    if character in "#$%&_{}":
        return f"\\{character}"
    if character == '"':  # the default text font has a closing quote in its place
        return r"\texttt{\char34}"
    if character in _COMMANDS:
        return f"\\{_COMMANDS[character]}{{}}"
    if character.isascii():
        return character
    if character in _MATHS:
        return rf"\ensuremath{{{_MATHS[character]}}}"
    if character in _GREEK:
        name = unicodedata.name(character).split()[-1].lower().replace("lamda", "lambda")
        return f"\\ensuremath{{\\{name.capitalize() if character.isupper() else name}}}"
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    if character.isspace():
        return " "
    return f"{FALLBACK}{{{character}}}{{{ord(character):04X}}}"
