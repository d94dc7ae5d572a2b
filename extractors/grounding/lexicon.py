"""Word lists. English is covered best; in other languages grounding leans more on the speaker's own words."""

import re

from memkiln.text import stems

_ENGLISH = re.compile(r"\bI\b|\b(?i:the|my|and|is|of|you|with|it|at|that|this|please|what|thanks|hello)\b")


def is_english(text: str) -> bool:
    return _ENGLISH.search(text) is not None


def _groups(text: str) -> list[list[str]]:
    return [group.split() for group in text.split("|")]


# People whom a speaker names by their relation. Words of one group may stand for each other.
KIN = _groups(
    """mother mom mum mama mommy mummy momma | father dad papa daddy | sister sis | brother bro | son boy
    | daughter girl | wife | husband hubby | girlfriend gf | boyfriend bf | grandmother grandma granny nana
    | grandfather grandpa grandad | aunt auntie | uncle | cousin | niece | nephew"""
)
PEOPLE = frozenset(word for group in KIN for word in group) | frozenset(
    """parents kid kids child children baby partner spouse fiance fiancee friend neighbour neighbor roommate flatmate
    colleague coworker boss manager
    madre padre hermana hermano hija hijo esposa esposo marido novia novio amiga amigo jefe
    mutter vater schwester bruder tochter sohn frau mann freundin freund chef
    mãe pai irmã irmão filha filho namorada namorado mère père sœur frère fille fils femme mari""".split()  # noqa: SIM905
)
PETS = frozenset({"dog", "cat", "puppy", "kitten"})
RELATIONS = PEOPLE | PETS

# What a paraphrase adds without claiming anything more: the verbs and nouns that frame a fact.
FRAMES = stems(
    """live living reside based move relocate work employed job like love enjoy prefer preference favourite favorite
    own named called name want wish need plan intend hope go going went gone get got take took make made use using
    currently recently previously formerly usually often always regularly already yet again longer no not never
    don't doesn't didn't isn't wasn't hasn't haven't can't won't any one thing something someone way time lot much
    more most many other such all both each every own well new should must may might because after before during
    through over around towards including especially like say said mention express believe feel felt find found think
    thought consider describe state share show emphasize acknowledge indicate appear seem year old ago assistant
    recommend suggest advise advice told explain follow keep kept become became start began choose chose decide
    vive vivo trabaja trabajo tiene tengo gusta prefiere llama llamado quiere necesita mudó ahora allí como ha hay son
    wohnt lebt arbeitet mag bevorzugt heißt namens möchte will muss jetzt dort gezogen umgezogen als bei nach für gern
    sind seine ihre ihr sein seit nicht kein keine mehr nutzerin benutzerin
    habite vit travaille aime préfère appelle nommé veut doit déménagé maintenant comme chez pour dans des son avec ne
    pas plus utilisatrice
    mora trabalha tem gosta prefere chama chamado quer precisa mudou agora seu sua não usuário
    abita lavora piace preferisce chiama vuole deve trasferito ora di per suo non utente
    woont werkt heeft wil heet een het van bij niet geen gebruiker
    mieszka pracuje lubi jest w z się
    живёт живет работает любит есть зовут хочет переехал переехала пользователь в на и у с не
    住 居 搬 到 工 作 有 喜 欢 爱 叫 名 想 要 需 现 目 前 已 经 不 没 一 个 只 于 为 对 里
    那 这 们 其 私 好 勤 務 働 引 越"""
)

# Words of one group support each other. A word may be in several groups. Those after a colon go with those before it,
# and not with one another: a dog and a cat are pets, yet a dog is no cat.
FAMILIES = [
    *KIN,
    *_groups(
        """live reside based move relocate home settle from | work job employ employer career join hire profession
        | like love enjoy prefer fan favourite favorite adore passion fond keen rather
        | dislike hate detest loathe | choose chose pick decide go take select opt
        | buy bought purchase order own got | name call | vegetarian veggie meat meatless | vegan plant
        | pescatarian pescetarian fish | allergy anaphylaxis anaphylactic epipen
        | alcohol drink sober teetotal booze | smoke smoker cigarette | diet eat ate food
        | married spouse wedding : wife husband
        | partner spouse : wife husband girlfriend boyfriend fiance fiancee | single divorce broke separated
        | child children kid baby toddler parent : son daughter | pregnant expecting
        | parent : mother father mom mum dad | sibling : sister brother
        | family : kid children wife husband parent | friend buddy pal mate | colleague coworker teammate
        | boss manager | dog puppy pup doggo | cat kitten kitty | pet : dog cat puppy pup kitten | birthday born
        | age old turn | doctor physician gp | developer programmer engineer dev coder | teach taught
        | student study university college | medication medicine meds pill prescription prescribed
        | speak spoke fluent native language | learn study lesson | run ran jog runner | swim swam
        | cycle cycling bike biking bicycle | exercise workout gym fitness | write wrote written
        | trip travel visit vacation holiday journey | fly flew flight | drive drove car | film movie
        | photo picture pic photography | apartment flat | house home | city town | sell sold | win won
        | lose lost | meet met | see saw seen | give gave | leave left quit resign | begin began start
        | build built | break broke | finish complete done | cancel scrap | die died death passed
        | afraid fear scared terrified phobia | short brief concise terse succinct | answer reply response respond
        | big large huge | small little tiny | remote home | verbose wordy short brief
        | fast quick | happy glad joy | thank grateful appreciate gratitude
        | help support assist | remind reminder | daily day | weekly week | monthly month | yearly annual year
        | vegetariano vegetarier végétarien carne fleisch viande | vegano veganer
        | alergia alérgico allergie allergisch | casado esposa esposo marido mujer
        | verheiratet frau mann ehefrau ehemann | hijos hija hijo | kinder tochter sohn | filhos filha filho
        | vive vivo mudé mudó mudado | wohnt wohne lebt lebe gezogen umgezogen | mora moro mudei mudou
        | habite vit déménagé | trabaja trabajo empleo | trabalha trabalho emprego | arbeitet stelle job | 素 肉
        | 食 吃 饭 | 住 居 搬 越 | 孩 : 儿 女 | 烟 吸 抽 | 婚 妻 婆 夫 | 狗 犬 宠 | 猫 宠 | 师 教 | 妈 母 | 爸 父"""
    ),
]

# Ties to a place or a thing that do not follow from each other: who visited Lisbon need not live there.
RIVALS = stems("live work visit born study love like allergic")

# Names of one group stand for each other.
ALIASES = _groups(
    """us usa america american united states | uk britain british england english united kingdom | france french
    | spain spanish | netherlands holland dutch | greece greek | poland polish | denmark danish | finland finnish
    | ireland irish | wales welsh | switzerland swiss | portugal portuguese | norway norwegian | thailand thai
    | mandarin chinese
    | javascript js | typescript ts | kubernetes k8s | christmas xmas | macos mac | monday mon | tuesday tue tues
    | wednesday wed | thursday thu thur thurs | friday fri | saturday sat | sunday sun | january jan | february feb
    | march mar | april apr | june jun | july jul | august aug | september sep sept | october oct | november nov
    | december dec"""
)

PLEASANTRIES = stems(
    """hi hello hey thanks thank thx ok okay bye goodbye good morning evening afternoon night great cool nice awesome
    cheers please welcome sorry lol haha wow oh later see soon much lot perfect got fine doing
    hola gracias adiós buenos buenas días hallo danke tschüss guten tag morgen bonjour salut merci olá obrigado obrigada
    ciao grazie привет спасибо 你 您 好 谢 再 见"""
)

SECRETS = stems(
    """password passphrase passcode pin key api token secret credential card credit debit number account bank iban id
    ssn social security national private access login email address phone redacted provide gave set"""
)
