"""Card, bank and national id numbers: known by their checksum (python-stdnum), or by the words before them."""

import re
from collections.abc import Iterator
from importlib import import_module

from memkiln.privacy.spans import Span

_GAP = "[ \u2009\u202f.–-]{1,2}"
_CARD = rf"[2-6]\d{{3}}(?:\d{{9,15}}|(?:{_GAP}\d{{4}}){{3}}|{_GAP}\d{{6}}{_GAP}\d{{4,5}})"
_ISSUED = re.compile(r"4(?:\d{12}|\d{15}|\d{18})|(?:5[0-8]|2[2-7]|35|6\d)\d{14}|3[47]\d{13}|3[0689]\d{12}|62\d{15,17}")

# The label, the module of python-stdnum that checks it (None: the shape is enough), the shape.
_SHAPES = [
    (label, check, re.compile(rf"(?:(?<![\w-])(?<!\d\.)|(?<=\\n))(?:{shape})(?!\w|[.-]\d|-\w{{8}})", re.ASCII))
    for label, check, shape in (
        ("card", "luhn", _CARD),
        ("card", "luhn", rf"[46]\d{{3}}(?:{_GAP}\d{{4}}){{3}}{_GAP}\d{{3}}"),
        ("national_id", None, r"(?!000|666)\d{3}-(?!00)\d\d-(?!0000)\d{4}"),  # United States
        ("national_id", None, r"[A-CEGHJ-TW-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]"),  # United Kingdom
        ("national_id", "es.nif", r"(?:\d{8}|[XYZ]-?\d{7})-?[A-Z]"),
        ("national_id", "br.cpf", r"\d{3}\.\d{3}\.\d{3}-\d\d"),
        ("national_id", "fr.nir", r"[12] \d\d \d\d \d[\dAB] \d{3} \d{3} \d\d"),
        ("national_id", "it.codicefiscale", r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]"),
        ("national_id", "iso7064.mod_11_2", r"[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dX]"),  # China
        ("national_id", "kr.rrn", r"\d{6}-[1-8]\d{6}"),
        ("national_id", "mx.curp", r"[A-Z]{4}\d{6}[HM][A-Z]{5}[A-Z\d]\d"),
        ("national_id", "ch.ssn", r"756\.\d{4}\.\d{4}\.\d\d"),
    )
]
_IBAN = re.compile(r"(?<![A-Za-z\d])[A-Za-z]{2}\d\d(?:[ -]?[A-Za-z\d]){11,30}", re.ASCII)
# One in ten numbers passes the Luhn check by chance.
_OTHER_NUMBER = re.compile(
    r"(?:order|invoice|tracking|ticket|serial|reference|ref|imei|part|sku"
    r"|pedido|commande|bestell\w{0,8}|ordine|订单|注文)"
    r"(?:[\W_]{0,3}(?:number|no|id|nr|is|was|code|号|番号))*[\W_]{0,4}$"
)

_NAMES = {
    "card": r"card (?:number|no|#)|card_?number|(?:credit|debit) card|tarjeta|cartão|carte (?:bancaire|de crédit)"
    r"|kreditkarte\w{0,8}|kartennummer|carta di credito|卡号|信用卡|カード番号",
    "bank_account": r"(?:account|acct|routing)[ _]?(?:number|no|#)|(?:bank|checking|savings) account"
    r"|routing(?= is|:| \d{9})|acct|my account(?= at )"
    r"|sort code|iban|bsb|clabe|número de (?:cuenta|conta)|cuenta bancaria|conta (?:bancária|corrente)"
    r"|numéro de compte|kontonummer|numero di conto|银行账号|银行账户|口座番号",
    "national_id": r"ssn|sin(?= is|:| number)|social (?:security|insurance)|national (?:id|insurance|identity)|passport"
    r"|tax(?:payer)?[ _](?:id|file number)|itin|nhs number|medicare number|driv(?:er['’]?s?|ing) licen[cs]e"
    r"|my social(?= is)|my id (?:number|no)|ni (?:number|no)|steuernummer"
    r"|id card|aadhaa?r|dni|nie(?= es|:)|nif|cpf|curp|bsn|pesel|personnummer|pasaporte|passaporte|passeport"
    r"|passaporto|reisepass\w{0,6}|sécurité sociale|seguridad social|steuer-?id\w{0,20}|\w{0,8}ausweisnummer"
    r"|sozialversicherungsnummer|codice fiscale|身份证|身分證|护照|マイナンバー|パスポート番号|주민등록번호",
    "phone": r"(?:tele|cell)?phone|mobile|cell|tel|whatsapp|(?:call|text|reach) me|my number|teléfono|móvil"
    r"|telefone?|celular|téléphone|portable|handy\w{0,6}|telefonnummer|telefono|cellulare|电话|手机|電話|携帯",
}
_NAMED = {
    label: re.compile(
        rf"(?<![a-z])(?:{names})(?![a-z])"
        r"(?P<between>(?:[^\d\n.,;!?。，\x00]|(?<=no)\.){0,24}?\n?)(?<![a-z\d$€£])"
        r"(?P<secret>\+?(?:[a-z]{1,5}-?|(?<=\s)[a-z]{2}(?<!is)(?<!es)(?<!no)(?<!at)(?<!on)(?<!in) (?=\d\d \d\d \d\d))?"
        r"\d(?:[a-z\d]|[ ./-](?=\d)){5,33}+)"
    )
    for label, names in _NAMES.items()
}
_NOT_ITS_NUMBER = re.compile(
    r"\b(?:and|order|invoice|ref|reference|balance|limit|has|have|paid|owe|with|call|phone|flight|appointment|ticket)\b"
)
_DATE_OR_AMOUNT = re.compile(
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d{4}[-/]\d{4}|20\d\d 20\d\d|\d+\.\d\d"
)
_DIGITS = re.compile(r"[0-9](?:[^0-9]{0,2}[0-9]){4,}+")
_WIDE_DIGITS = str.maketrans("０１２３４５６７８９－\u3000", "0123456789- ")
_HAS_WIDE_DIGIT = re.compile("[０-９]")
# How far the words that introduce a number, and the rest of the number, can lie from its digits.
_REACH = 64


def find_numbers(text: str, lower: str, *, phones: bool) -> Iterator[Span]:
    if not text.isascii() and _HAS_WIDE_DIGIT.search(text):
        text, lower = text.translate(_WIDE_DIGITS), lower.translate(_WIDE_DIGITS)
    for start, end in _stretches_with_digits(text):
        for label, check, pattern in _SHAPES:
            for match in pattern.finditer(text, start, end):
                is_other = _OTHER_NUMBER.search(lower, max(0, match.start() - 30), match.start())
                if not is_other and _holds(check, match[0]):
                    yield Span(*match.span(), label)
        yield from _ibans(text, start, end)
        for label, pattern in _NAMED.items():
            if phones or label != "phone":
                yield from (
                    Span(*match.span("secret"), label)
                    for match in pattern.finditer(lower, start, end)
                    if _is_its_number(match, label)
                )


def _stretches_with_digits(text: str) -> Iterator[tuple[int, int]]:
    start = end = 0
    for digits in _DIGITS.finditer(text):
        if digits.start() - _REACH > end:
            if end:
                yield start, end
            start = digits.start() - _REACH
        end = digits.end() + _REACH
    if end:
        yield start, end


def _holds(check: str | None, number: str) -> bool:
    if check == "luhn":
        number = re.sub(_GAP, "", number)
        if not _ISSUED.fullmatch(number):
            return False
    return check is None or bool(import_module(f"stdnum.{check}").is_valid(number))


def _ibans(text: str, start: int, end: int) -> Iterator[Span]:
    """The words after an IBAN look like more of it, so each place where it could end is tried."""
    while match := _IBAN.search(text, start, end):
        start = match.start() + 4
        for word in re.finditer(r"\S+", match[0]):
            stop = match.start() + word.end()
            number = match[0][: word.end()].replace(" ", "").replace("-", "").upper()
            is_whole = len(number) >= 15 and not (text[stop : stop + 1].isascii() and text[stop : stop + 1].isalnum())
            if is_whole and _holds("iso7064.mod_97_10", number[4:] + number[:4]) and _is_iban(number):
                yield Span(match.start(), stop, "bank_account")
                break


def _is_iban(number: str) -> bool:
    from stdnum import iban

    return iban.is_valid(number, check_country=False)


def _is_its_number(match: re.Match[str], label: str) -> bool:
    fewest_digits = {"card": 12, "phone": 7}.get(label, 6)
    if _NOT_ITS_NUMBER.search(match["between"]) or _DATE_OR_AMOUNT.fullmatch(match["secret"]):
        return False
    return sum(map(str.isdigit, match["secret"])) >= fewest_digits
