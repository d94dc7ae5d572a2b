"""Whether words ask the assistant to forget something. "I forgot" and "don't forget" do not."""

import re
from collections.abc import Iterable

from memkiln.extractors.grounding.lexicon import is_english
from memkiln.extractors.grounding.scanning import Cued, Stretch

# Where an English verb is a command or a request.
_BIDS = (
    r"(?:^|[.!?,;:\n—(\"“-]|\b(?:please|pls|plz|kindly|and|but|so|then|now|actually|also|ok|okay|oh|hey|let['’]s"
    r"|(?:can|could|would|will) (?:you|u)|you (?:to|can|could|should|must|may|need to|have to)|if you(?:['’]d)?)\b)"
    r"\s*(?:(?:please|just|also|completely|totally|simply|maybe|permanently) )*"
)
_NOT_A_COMMAND = re.compile(
    r"(?:\b(?:i|we|they|not|never|no|nunca|não|nao|non|ne|ik|не|nie|se)|n['’]t?|\bj['’])"
    r"(?: (?:also|just|now|actually|then|te|se|me|lo|ti|ever))? ?$",
    re.I,
)
_FORGET = Cued(
    rf"{_BIDS}(?P<english>forget|unlearn)\b"
    r"|\b(?:olv[ií]d(?:a|ate|alo|ese|en|es|e)|(?:puedes|podrías|puede|favor,?) olvidar\w*"
    r"|vergiss(?![^.!?,]{0,30}\bnicht\b| nie)|vergessen sie(?! (?:bitte )?nicht)"
    r"|(?:bitte|kannst du|könntest du)(?:(?!nicht)[^.!?]){0,80}vergessen"
    r"|oubliez?s?|(?:tu|vous|peux|pouvez|merci|veuillez) (?:d['’])?oublier|esque[cç][ae]|(?:pode|favor,?) esquecer"
    r"|dimentic(?:a|ati|alo|hi)|puoi dimenticare|vergeet(?![^.!?,]{0,30}\bniet\b)|zapomnij|glöm(?! inte)|glem(?! ikke)"
    r"|unut|unohda|забудь(?:те)?|(?:можешь|прошу) забыть)\b|भूल जा(?:ओ|इए|एं)|انسَ?ى?\b"
    r"|(?:^|[，。！？,\s]|请|請|帮我|麻烦|你(?:可以|能)?|把[^，。别不]{1,30})(?:忘[记記掉]|忘了(?=[^，。]{0,30}吧))"
    r"|(?:请|請|把[^，。别不]{1,30})忘了|(?<![我别要])忘掉"
    r"|忘れて(?:下さ|くださ|ほし|欲し|くれ|もらえ|いいよ|[ね。！!]|$)|잊어 ?(?:줘|주|버려)",
    " forget | unlearn | olvi| olví|vergess| vergeet| vergiss | oubli| esque| dimentic| zapomnij | glöm| glem | unut "
    "| unohda |заб|भूल|انس|忘|잊",
)
_ERASE = re.compile(
    rf"{_BIDS}(?P<english>(?:delete|erase|remove|wipe|scrub|purge|clear|discard|disregard|scratch|strike|drop|ignore)"
    r" (?:that|this|it|my|what|everything|anything|all|any|the)"
    r"|(?:do not|don['’]?t|never|stop|no need to) (?:ever )?(?:remember|stor|sav|keep|retain|record|mention|bring)\w*"
    r"|(?:take|get rid of) [^.!?]{1,60}(?:memory|records?|notes)|pretend i (?:never|didn['’]t))\b"
    r"|\b(?:(?:i )?(?:don['’]?t|do not|no longer) (?:want|need) (?:you|that|this|it|my)\b[^.!?]{0,40}"
    r"\b(?:remember|stor|keep|kept|sav|know|retain|record)\w*"
    r"|i take (?:that |it )?back|(?:you would|you['’]d|mind) forget\w*"
    r"|rather you (?:didn['’]t|not|forgot)|off the record|shouldn['’]t have told you"
    r"|from your (?:memory|records?|notes)|(?:be|that|it|this) (?:forgotten|erased|deleted)"
    r"|b[oó]rra(?:lo|r)?|borres?|elimina(?:lo|r)?|no (?:recuerdes|guardes)|lösche?n?|entferne"
    r"|merk dir [^.!?]{0,40}nicht"
    r"|speichere? [^.!?]{0,40}nicht|effacez?r?|supprimez?r?|ne (?:retiens|retenez|garde) pas|apag(?:a|ue|ar)"
    r"|não (?:guarde|lembre)|cancella|verwijder|usuń|radera|удали(?:те)?|сотри(?:те)?|не запоминай)\b"
    r"|[删刪][除掉了]|清除|(?:不要|别|別|不用)再?(?:记|記|保存)|削除して|消して|覚えないで|記憶しないで|삭제해|지워",
    re.I,
)
_WISH = re.compile(
    r"\b(?:delet\w+|eras\w+|remov\w+|wip(?:e|ed)|purged?|scrub\w*|expunge|retract|disregard|drop|scrap|scratch|unsay"
    r"|never ?mind|forgotten|private|confidential|between us"
    r"|(?:out of|from|off|in) (?:your|my|the) (?:memory|memories|records?|notes|profile|file)|on (?:file|record)"
    r"|(?:not|never|stop|no longer|\w+n['’]t) (?:\w+ ){0,2}(?:hold|track|know|keep|kept|stor|sav|remembered|use)\w*"
    r"|you (?:\w+ ){0,2}(?:not|stop|\w+n['’]t) (?:\w+ )?remember\w*|you (?:to |just )forget)\b",
    re.I,
)
_FORGETFUL = re.compile(r"forg[eo]t|olvid|verg[aei][sß]|oubli|esque[cç]|dimentic|vergeet|заб[уы]|忘|잊", re.I)
_CLAUSE_END = re.compile(r"[.!?;:,](?=\s|$)|[\n。！？；，—]|\s-\s|\b(?:but|and|because)\b|$")


def asks_to_forget(text: str) -> bool:
    return bool(requests(text) or _commands(_ERASE.finditer(text)))


def requests(text: str) -> list[Stretch]:
    """Each clause that says "forget" as a request, from that word on."""
    ends = ((match.start(), _CLAUSE_END.search(text, match.end())) for match in _commands(_FORGET.matches(text)))
    return [(start, end.start()) for start, end in ends if end]


def may_ask_to_forget(text: str) -> bool:
    """For words that a model took for a request. A wish to be forgotten has more wordings than any list."""
    if asks_to_forget(text):
        return True
    if not is_english(text):
        return not _FORGETFUL.search(text)
    return any(not _NOT_A_COMMAND.search(text[: wish.start()][-24:]) for wish in _WISH.finditer(text))


def _commands(matches: Iterable[re.Match[str]]) -> list[re.Match[str]]:
    verbs = ((match, match.start("english") if match["english"] else match.start()) for match in matches)
    return [match for match, verb in verbs if not _NOT_A_COMMAND.search(match.string[max(verb - 24, 0) : verb])]
