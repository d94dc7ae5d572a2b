"""Invented users whose memories the tests of recall and context share."""

from datetime import timedelta

from tests.recall.builders import NOW, day, memory, passage, playbook, summary

LAST_YEAR = NOW.year - 1

ANA = [
    memory("Lives in Berlin.", topic="home", data={"attribute": "city"}, entities=["Berlin"], said="2025-06-01"),
    memory(
        "Lives in Lisbon.", topic="home", data={"attribute": "city"}, entities=["Lisbon"], valid_to=day("2025-06-01")
    ),
    memory("Works as a nurse.", topic="work", data={"attribute": "role"}),
    memory("Is allergic to peanuts.", topic="health", data={"attribute": "allergy"}),
    memory("Prefers window seats.", topic="preference", data={"attribute": "seat"}),
    memory("Plays the cello.", topic="hobby", session="music"),
    memory("Is learning Japanese.", topic="language"),
    memory("Drives a red Skoda.", entities=["Skoda"]),
    memory("Dislikes coriander.", topic="diet"),
    memory("Writes C++ for fun.", topic="hobby", entities=["C++"]),
    memory("Has a beagle named Rex.", topic="pet", entities=["Rex"]),
    memory("Takes Rex to Dr. Okafor.", topic="pet", entities=["Rex", "Dr. Okafor"]),
    memory("Dr. Okafor is closed on Mondays.", entities=["Dr. Okafor"]),
    memory("Is vegetarian.", subject="Maria", topic="diet", data={"attribute": "style"}),
    memory("Has a sister named María.", topic="family", entities=["María"]),
    memory("Ran a half marathon.", on=f"{LAST_YEAR}-03-15", said=f"{LAST_YEAR}-03-20"),
    memory("Attended a wedding in Porto.", on=f"{LAST_YEAR}-08-09", said=f"{LAST_YEAR}-08-20", entities=["Porto"]),
    memory("Wants short answers.", kind="procedural", topic="instruction"),
    memory("Always use pnpm.", kind="procedural", topic="instruction", namespace="web"),
    memory("Always use poetry.", kind="procedural", topic="instruction", namespace="api"),
    memory("Has a standing desk.", namespace="api"),
    memory(
        "Releases a version of the app.",
        kind="procedural",
        data={"trigger": "shipping a release", "steps": ["run_tests", "tag", "push"]},
    ),
    memory("Needs to renew the passport.", kind="working", topic="task", expires_at=NOW + timedelta(days=7)),
    memory("Needs to return the ladder.", kind="working", topic="task", expires_at=day("2025-01-24")),
    passage("I live in Lisbon, right by the river.", outdated=True),
    passage("My grandmother's quince jam wins prizes.", turn=2),
    passage("Plays the cello.", session="music"),
    passage("Lint this repository with biome.", session="lint", namespace="web"),
    summary("They compared three mortgage offers.", session="s1"),
    summary("They drafted a complaint.", session="s2"),
]
BEN = [memory("Lives in Oslo.", "ben"), passage("I keep ferrets.", "ben"), summary("They chose a tent.", "ben", "s1")]
WEI = [
    memory(text, "wei")
    for text in (
        "用户住在杭州。",
        "用户对花生过敏。",
        "用户养了一只叫豆豆的猫。",
        "用户在银行工作。",
        "用户喜欢打羽毛球。",
    )
]
YUI = [
    memory(text, "yui")
    for text in ("京都に住んでいる。", "趣味は登山です。", "毎朝コーヒーを飲む。", "妹は看護師として働いている。")
]
LUZ = [
    memory(text, "luz")
    for text in ("Vive en Sevilla.", "Es alérgica al marisco.", "Tiene un perro llamado Toby.", "Trabaja de profesora.")
]
IVAN = [memory(text, "ivan") for text in ("Живёт в Казани.", "Работает врачом.", "Дома есть собака Бим.")]
# Ids that a filter built from strings, or one that ignores case or spaces, would mix up.
ODD_IDS = ["ana ", "Ana", "ana' OR '1'='1", 'a"n\\a', "%", "ana\n", "安娜"]
ODD = [memory(f"Keeps locker {number}.", user) for number, user in enumerate(ODD_IDS)]
SHARED = [playbook("Refunds an order.", ["find_order", "issue_refund"])]
