"""Merges statements by joining them."""

import json
import re


def answer(messages, facts):
    groups = re.findall(r"^(\d+): (\[.*\])$", messages[-1]["content"], re.M)
    return {"merged": [{"group": int(number), "content": " ".join(json.loads(group))} for number, group in groups]}
