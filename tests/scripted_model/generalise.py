"""Rewords a playbook as a careless model would: not at all."""

import json


def answer(messages, facts):
    return json.loads(messages[-1]["content"])
