"""The columns of a pickle from release 0.1, which names this module. Only their fields are read."""


class Number:
    kind = "number"


class Category:
    kind = "category"
