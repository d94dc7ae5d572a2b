"""Word lists."""

RELATIONS = frozenset(
    """mother mom mum father dad parents sister brother son daughter kid kids child children baby wife husband partner
    spouse girlfriend boyfriend fiance fiancee grandmother grandma grandfather grandpa aunt uncle cousin niece nephew
    friend neighbour neighbor roommate flatmate colleague coworker boss manager dog cat""".split()  # noqa: SIM905
)
