"""Generated support tickets, which a rule sends partly to the wrong team."""

import numpy as np
import pandas as pd

WORDS = {
    "billing": ["invoice", "refund", "charge", "card", "price"],
    "café": ["coffee", "milk", "espresso", "mug", "beans"],
    "=tech": ["crash", "login", "error", "update", "screen"],
}
FILLERS = ["please", "help", "today", "my", "again", "urgent", "the", "about"]


def tickets(count=450, seed=0):
    """`team` is wrong for each ticket that holds "refund" or "card". `gold` is the truth."""
    rng = np.random.default_rng(seed)
    gold = rng.choice(list(WORDS), count)
    texts = [
        " ".join([*rng.choice(WORDS[team], 2), *rng.choice(FILLERS, 4), f"n{seed}x{number}"])
        for number, team in enumerate(gold)
    ]
    frame = pd.DataFrame({"text": texts, "team": gold, "gold": gold})
    frame.loc[frame["text"].str.contains("refund|card"), "team"] = "=tech"
    return frame
