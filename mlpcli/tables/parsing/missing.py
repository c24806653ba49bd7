"""The spellings of a missing value among numbers or dates."""

MISSING_MARKERS = frozenset(
    [
        *["", "na", "n/a", "n.a.", "n.a", "<na>", "nan", "-nan", "+nan", "nat", "null", "(null)", "none", "\\n"],
        *["?", ".", "..", "...", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", "\N{MINUS SIGN}"],
        *["#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!", "#error!"],
        *["#nv", "#wert!", "#bezug!", "#zahl!", "#valeur!", "#n/d", "#¡valor!", "#¡div/0!", "#n/b"],
    ]
)
"""In lowercase"""


def is_missing(text: str) -> bool:
    return text.strip().lower() in MISSING_MARKERS
