"""What a model answers when it is asked to extract."""

from pydantic import ConfigDict

from memkiln.schemas.basics import USER, Kind, Record, Tense
from memkiln.schemas.forms import Procedure
from memkiln.schemas.topics import OTHER


class Statement(Record):
    """The quote comes before the content, so that a model words the content from it.

    The defaults serve servers that do not enforce the schema. An operator's own types arrive as extra fields.
    """

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    turn: int
    quote: str
    content: str
    kind: Kind
    topic: str = OTHER
    subject: str = USER
    attribute: str | None = None
    value: str | None = None
    entities: list[str] = []
    tense: Tense = "current"
    when: str | None = None
    forget: bool = False
    procedure: Procedure | None = None


class Extraction(Record):
    memories: list[Statement]
