"""Whether words ask the assistant to forget something. "I forgot" and "don't forget" do not."""

import re

from memkiln.extractors.grounding.stance import Stretch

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
_FORGET = re.compile(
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
    re.I,
)
_ERASE = re.compile(
    rf"{_BIDS}(?P<english>(?:delete|erase|remove|wipe|scrub|purge|clear|discard|disregard|scratch|strike|drop|ignore)"
    r" (?:that|this|it|my|what|everything|anything|all|any|the)"
    r"|(?:do not|don['’]?t|never|stop|no need to) (?:ever )?(?:remember|stor|sav|keep|retain|record|mention|bring)\w*"
    r"|(?:take|get rid of) [^.!?]{1,60}(?:memory|records?|notes)|pretend i (?:never|didn['’]t))\b"
    r"|\b(?:(?:don['’]?t|not|no longer) (?:want|need) (?:you|that|this|it|my)\b[^.!?]{0,40}"
    r"\b(?:remember|stor|keep|kept|sav|know|retain|record)\w*"
    r"|rather you (?:didn['’]t|not|forgot)|off the record|shouldn['’]t have told you|from your (?:memory|records?|notes)"
    r"|(?:be|that|it|this) (?:forgotten|erased|deleted)"
    r"|b[oó]rra(?:lo|r)?|borres?|elimina(?:lo|r)?|no (?:recuerdes|guardes)|lösche?n?|entferne|merk dir [^.!?]{0,40}nicht"
    r"|speichere? [^.!?]{0,40}nicht|effacez?r?|supprimez?r?|ne (?:retiens|retenez|garde) pas|apag(?:a|ue|ar)"
    r"|não (?:guarde|lembre)|cancella|verwijder|usuń|radera|удали(?:те)?|сотри(?:те)?|не запоминай)\b"
    r"|[删刪][除掉了]|清除|(?:不要|别|別|不用)再?(?:记|記|保存)|削除して|消して|覚えないで|記憶しないで|삭제해|지워",
    re.I,
)
_CLAUSE_END = re.compile(r"[.!?;:,](?=\s|$)|[\n。！？；，—]|\s-\s|\b(?:but|and|because)\b|$")


def asks_to_forget(text: str) -> bool:
    return bool(requests(text) or _commands(_ERASE, text))


def requests(text: str) -> list[Stretch]:
    """Each clause that says "forget" as a request, from that word on."""
    ends = ((match.start(), _CLAUSE_END.search(text, match.end())) for match in _commands(_FORGET, text))
    return [(start, end.start()) for start, end in ends if end]


def _commands(pattern: re.Pattern[str], text: str) -> list[re.Match[str]]:
    return [
        match
        for match in pattern.finditer(text)
        if not _NOT_A_COMMAND.search(text[: match.start("english") if match["english"] else match.start()][-24:])
    ]
