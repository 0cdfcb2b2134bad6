"""Why a remedy is not offered. The message is one sentence for the user."""


class Refusal(Exception):
    word = "no"


class InUse(Refusal):
    word = "in_use"
