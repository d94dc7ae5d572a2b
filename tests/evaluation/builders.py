from datetime import UTC, datetime, timedelta

from memkiln.evaluation.scenarios import Scenario
from memkiln.schemas.basics import digest
from memkiln.schemas.observation import Observation

START = datetime(2025, 1, 1, tzinfo=UTC)


def fact(quote, content, slot="other", value=None, **labels):
    topic, _, attribute = slot.partition(".")
    slots = {"kind": "semantic", "topic": topic, "attribute": attribute or None, "value": value}
    return {"quote": quote, "content": content} | slots | labels


def session(number, said, user="ana"):
    messages = [{"role": "user", "content": said}] if isinstance(said, str) else said
    started_at = (START + timedelta(days=number)).isoformat()
    return {"user_id": user, "session_id": f"s{number}", "started_at": started_at, "messages": messages}


def scenario(said, facts):
    """A session for each text."""
    sessions = [text if isinstance(text, dict) else session(number, text) for number, text in enumerate(said)]
    return Scenario.model_validate({"name": "case", "sessions": sessions, "facts": facts})


def observation(content, number=0, **fields):
    place = {"user_id": "ana", "session_id": f"s{number}", "turn": 0, "said_at": START + timedelta(days=number)}
    return Observation(
        id=digest(content, number, fields), origin="user", content=content, **place | {"quote": ""} | fields
    )


def as_labelled(gold):
    labels = {name: getattr(gold.fact, name) for name in ("quote", "kind", "subject", "tense", "forget")}
    place = {name: getattr(gold, name) for name in ("user_id", "session_id", "turn", "said_at")}
    return observation(gold.fact.content, **labels, **place)
