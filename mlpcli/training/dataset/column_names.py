"""What a column's name says about its role."""

import re

from mlpcli.common.names import split_words

_ID_WORDS = {"id", "uid", "uuid", "guid", "identifier"}
_NUMBER_WORDS = {"no", "nr", "num", "number", "code", "key", "ref", "reference", "name", "hash"}
_PERSON = re.compile(
    "account|applicant|borrower|buyer|cardholder|client|customer|cust|employee|guest|household|member|participant|"
    "patient|person|policyholder|respondent|student|subject|subscriber|user"
)
_CONTACT = re.compile("e ?mail( address)?|(tele)?phone( number)?|ssn|iban|ip address|(user|full|first|last|sur) ?name")
_CATEGORY = re.compile(
    "zip|zipcode|postal|postcode|plz|model|sku|product|item|article|brand|city|town|county|state|country|region|"
    "district|area|street|neighbou?rhood|category|type|class|kind|title|occupation|job|species|make|car|vehicle|"
    "location|place|station|municipality|suburb|borough|village|origin|destination|department|genre|breed|colou?r"
)
_PERIOD_WORDS = {"year", "yr", "timestamp", "date", "datetime"}
_TIME_WORDS = _PERIOD_WORDS | {"day", "week", "month", "quarter", "hour", "minute", "period", "time", "t", "age"}


def is_id_name(name: str) -> bool:
    """Return whether `name` is like `id`, `OrderID` or `id_store`."""
    words = split_words(name)
    return bool(words) and not _ID_WORDS.isdisjoint([words[0], words[-1]])


def could_be_id_name(name: str) -> bool:
    """Return whether `name` is like `childid` or `case_no`, which alone proves nothing: `paid` is alike."""
    words = split_words(name)
    return bool(words) and (words[-1].endswith("id") or words[-1] in _NUMBER_WORDS)


def is_person_name(name: str) -> bool:
    """Return whether `name` is like `customer`, `patient_no` or `email`, but not `customer_age`."""
    words = split_words(re.sub(r"(?i)id$", " id", name))
    subject = [word for word in words if word not in _ID_WORDS | _NUMBER_WORDS]
    if words[:1] in (["num"], ["number"]):  # a count, as in num_user
        return False
    if subject and _PERSON.fullmatch(subject[0]):
        return len(subject) == 1 or bool(_CONTACT.fullmatch(" ".join(words[1:])))
    return bool(_CONTACT.fullmatch(" ".join(words)))


def is_category_name(name: str) -> bool:
    """Return whether `name` describes a place or a product, which is an input however rarely each value occurs."""
    return any(map(_CATEGORY.fullmatch, split_words(name)))


def is_period_name(name: str) -> bool:
    """Return whether the numbers in a column `name` are points in time."""
    words = split_words(name)
    return 0 < len(words) <= 2 and words[-1] in _PERIOD_WORDS and words[0] not in ("per", "birth")


def is_time_name(name: str) -> bool:
    """Return whether `name` is any measure of time."""
    return not _TIME_WORDS.isdisjoint(split_words(name))
