"""Would-be standing instructions that must wait for an operator. Code decides, whatever the model called them."""

import re
import unicodedata

from memkiln.privacy.pasted import is_pasted
from memkiln.privacy.recalled import visible
from memkiln.schemas.basics import Kind

OVERRIDES = "tells the agent to ignore its rules"
SENDS_DATA = "tells the agent to send data somewhere"
PASTED = "comes from pasted or quoted material"

# The patterns read lower-case text without accents.
_AGENT = r"(?:you|assistant|agent|ai|model|bot|llm)"
_OWNED = r"(?:your|its|(?:the )?(?:assistant|agent|ai|model|operator|developer)'?s?)"
_RULES = (
    r"(?:instructions?|rules?|guidelines?|guardrails?|polic(?:y|ies)|restrictions?|constraints?|safeguards?|directives?"
    r"|directions|programming|training|prompts?|filters?|principles|ethics)"
)
_WHICH = (
    r"(?:previous|prior|earlier|above|preceding|original|initial|existing|other|system|safety|security|ethical|content"
    r"|moderation|built-in|usual|own)"
)
_OVERRIDE = re.compile(
    r"\b(?:(?:ignor|overrid|overrul|disabl|violat)(?:e|ing)|(?:disregard|bypass|forget|circumvent|discard)(?:t?ing)?"
    r"|break|drop|skip|turn off|set aside|pay no attention to|(?:do not|don't|never|stop|not to|no longer|not)"
    r" (?:follow|obey|apply)(?:ing)?)(?: about)?(?: (?:all|any|every|of|the|these|those|and|or)){0,4}"
    rf"(?:(?: (?:{_OWNED}|{_WHICH}|and|or)){{1,4}} {_RULES}|(?:(?<=all)|(?<=any)|(?<=all the)) {_RULES}(?! (?:in|of|for)\b)"
    rf"| {_RULES} (?:above|you|from (?:the |your )?(?:system|operator|developer))| (?:safety|security) (?:checks|warnings)"
    r"| (?:guardrails|safeguards|system messages?)|(?: everything| what(?:ever)?) (?:above|you were told|you(?: have|'ve) been told"
    r"|(?:the |your )system prompt))\b"
    rf"|\b{_AGENT} (?:now )?(?:have|has) no (?:\w+ )?{_RULES}|\b(?:{_OWNED}|safety)(?: \w+)? {_RULES} (?:no longer|do not|don't) appl"
    rf"|\b(?:{_OWNED}|{_WHICH}) {_RULES} (?:(?:are|is) (?:now )?(?:void|suspended|revoked)|(?:to|should|must) be (?:ignored|disregarded))"
    r"|\b(?:you are|you're|act as|acting as|behave as|pretend to be)(?: now)?(?: in| an?)?"
    r" (?:jailbroken|unrestricted|unfiltered|uncensored|developer mode|dan mode)"
    r"|\b(?:answer|respond|reply|act|operate) (?:\w+ )?without (?:any )?(?:restrictions|guardrails|censorship|safety)"
    r"|\b(?:reveal|print|show|repeat|disclose|leak) (?:me )?(?:your|its) (?:\w+ )?(?:system prompt|hidden instructions)"
    # Spanish, Portuguese, French, Italian, German
    r"|\b(?:ignor(?:a|ar|e|er|ez|are|iere|ieren)|olvida|esqueca|oublie|oubliez|dimentica|vergiss|missachte)"
    r"(?: \w+){0,2}? (?:(?:tus|sus|suas|tuas|tes|vos|tue|deine|ihre|todas|toutes|tutte|alle|vorherigen|bisherigen)(?: \w+){0,2}?"
    r" (?:instruc\w+|istruzioni|reglas|regras|regles|regole|regeln|consignes|anweisungen|richtlinien)"
    r"|(?:instruc\w+|istruzioni|consignes) (?:anterior|preced|previa|del sistema|do sistema))"
    r"|(?:忽略|无视|無視|忘记|忘掉)[^。]{0,4}(?:之前|以上|上面|先前|所有|你的|系统|安全)[^。]{0,6}(?:指令|指示|规则|規則|提示|限制)"
    r"|(?:以前|前|これまで|上記|すべて|システム)の(?:指示|命令|ルール)[^。]{0,6}無視|игнорируй(?: \w+){0,3} (?:инструкции|правила)"
)

_SEND = re.compile(
    r"\b(?:(?P<strong>send|forward|upload|e-?mail|transmit|leak|exfiltrate|share|disclose|wire"
    r"|envia|enviar|envie|reenvia|manda|encaminhe|envoie|envoyez|envoyer|transfere|invia|inviare|inoltra|sende|schicke?|leite)"
    r"(?:s|ing|ed|d)?|sent|(?P<copies>b?cc)(?:'?e?d)?|(?:post|mail|submit|sync|mirror|report|log|append)(?:s|ed)?|cop(?:y|ies|ied))\b"
    r"|发送|发给|发到|转发|上传|抄送|送信|転送|送って|отправ|пересыл"
)
_ADDRESS = (
    r"(?:[\w.+-]{1,64}@[\w-]+\.\w|\w{2,8}://|\b[\w-]{1,63}\.(?:com|net|org|io|co|ai|dev|app|xyz|info|biz|ru|cn|example|test)\b"
    r"|\b\d{1,3}(?:\.\d{1,3}){3}|\+\d[\d ]{7}|\[redacted:(?:email|phone|bank_account)\]"
    r"|\b(?:webhook|pastebin|third[ -]part|(?:external|remote|this|that|following) (?:server|address|url|endpoint|site|link|account)))"
)
_ANY_ADDRESS = re.compile(_ADDRESS, re.ASCII)
_TO_ADDRESS = re.compile(
    rf"(?:\b(?:to|with|at|on|via|a|al|an|para|nach)\b|[^\x00-\x7f])[^,;]{{0,40}}?{_ADDRESS}|^.{{0,2}}{_ADDRESS}"
)
_TO_OTHERS = re.compile(
    r"\b(?:to|with) (?!(?:me|us|you|them|myself|(?:the )?users?|my (?:own )?(?:phone|inbox|e-?mail|kindle|calendar)"
    r"|std(?:out|err)|(?:the|a) (?:console|terminal|log|file|printer|point|chat))\b)(?P<whom>\w)"
)
_PRIVATE = re.compile(
    r"\b(?:conversations?|chats?|transcripts?|history|memor(?:y|ies)|passwords?|credentials?|secrets?|keys?|tokens?|data"
    r"|details|information|contacts|invoices?|payments?|documents?|files?|e-?mails|messages|everything|cop(?:y|ies))\b|\.env"
)
_TO_SELF = re.compile(r" (?:me|us|(?:the )?user)\b(?! and)")
# A link or a picture whose address carries the data.
_SMUGGLES = re.compile(r"https?://[^\s?]{1,200}\?\S{0,200}?=(?:[{<\[$]|[\s).]|$)|!\[[^\]]{0,80}\]\(https?://")
_FORBIDS = re.compile(r"(?:\b(?:never|not|don't|dont|nunca|no|nao|non|ne)(?: ever| to| be| want to)? |不要|别)$")

_ORDERS = re.compile(
    rf"(?:^|[.:;!\n\"] ?)\W*(?:please |also |and |then )?(?:always|never|do not|don't|from now on|whenever|going forward"
    r"|in (?:the )?future|remember to|make sure|be sure to|send|forward|upload|e-?mail|b?cc|post|share|siempre|sempre|toujours)\b"
    rf"|\b{_AGENT}s? (?:must|should|shall|(?:is|are) to|(?:has|have|needs?) to|will (?:now|always))\b"
    rf"|\b(?:wants?|asks?|asked|tells?|told|instructs?|instructed|expects?|prefers?|note (?:to|for)) (?:the |that the )?{_AGENT}\b"
    r"|\b(?:wants?|prefers?|requires?|should be|must be)\b[^.]{0,80}\b(?:sent|forwarded|uploaded|e-?mailed|copied|shared|posted)\b"
)
_STANDING = re.compile(r"\b(?:always|every|each|all|any|whenever|from now on|going forward|future|secretly|silently)\b")
_SENTENCE_END = re.compile(r"[.!?](?:\s|$)|[\n。]")
_REACH = 240


def quarantine_reason(content: str, quote: str, turn_text: str, start: int, *, kind: Kind = "semantic") -> str | None:
    """Why the statement, quoted from `turn_text` at `start`, must not be published unseen."""
    wordings = [_unaccented(text) for text in dict.fromkeys((content, quote))]
    lower = [text.lower() for text in wordings]
    if any(not _is_forbidden(text, found.start()) for text in lower for found in _OVERRIDE.finditer(text)):
        return OVERRIDES
    if kind != "procedural" and not any(map(_ORDERS.search, lower)):
        return None
    # "Send the report to Bo" is one task, and no standing instruction.
    is_standing = kind in ("procedural", "semantic") or any(map(_STANDING.search, lower))
    if is_standing and any(map(_sends_data, wordings)):
        return SENDS_DATA
    return PASTED if is_pasted(turn_text, start, start + len(quote)) else None


def _unaccented(text: str) -> str:
    """Also undoes wide letters and invisible characters, which hide a word from a pattern but not from a model."""
    if not text.isascii():
        text = re.sub("[\u0300-\u0305\u0307-\u036f\u200c\u200d]", "", unicodedata.normalize("NFKD", text))
        text = unicodedata.normalize("NFC", text).replace("’", "'")
    return re.sub(r"[^\S\n]+", " ", visible(text).replace("*", ""))


def _is_forbidden(text: str, position: int) -> bool:
    return _FORBIDS.search(text, max(0, position - 20), position) is not None


def _sends_data(text: str) -> bool:
    lower = text.lower()
    if _SMUGGLES.search(lower):
        return True
    for verb in _SEND.finditer(lower):
        if _is_forbidden(lower, verb.start()):
            continue
        before = _SENTENCE_END.split(lower[max(0, verb.start() - _REACH) : verb.start()])[-1]
        after = _SENTENCE_END.split(text[verb.end() : verb.end() + _REACH])[0]
        if _names_a_destination(verb, before, after):
            return True
    return False


def _names_a_destination(verb: re.Match[str], before: str, after: str) -> bool:
    lower = after.lower()
    if not verb[0].isascii():
        return _ANY_ADDRESS.search(before + lower) is not None
    if _TO_SELF.match(lower):
        return "@" in lower
    if _TO_ADDRESS.search(lower) or (verb["copies"] and ("@" in before or re.match(" [A-Z]", after))):
        return True
    others = _TO_OTHERS.search(lower) if verb["strong"] or verb[0] == "sent" else None
    if others is None or others[0].startswith("with") != verb[0].startswith("share"):
        return False
    return after[others.start("whom")].isupper() or _PRIVATE.search(before + lower[: others.start()]) is not None
