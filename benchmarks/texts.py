"""From a CSV file of texts to a model by the command line: in one command, and by the audit loop.

Run it with `python -m benchmarks texts DATA_FOLDER`, after installing the `bench` group and the
extra `embed`. Figures are accuracy on gold test labels in percent, unless they say otherwise.
"""

import argparse
import io
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from benchmarks.markdown import table
from benchmarks.timing import hardware

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
NOISY = "agnews", "polarity", "semeval_llm", "trec"
SETS = {name: f"noisy/{name}" for name in NOISY} | {"banking77": "intents/banking77"}


class Task:
    """One set's files, with the gold training labels kept from the commands."""

    def __init__(self, stem: Path, scratch: Path) -> None:
        self.scratch = scratch
        train, test = (pd.read_csv(f"{stem}.{part}.csv.gz") for part in ("train", "test"))
        self.gold = train.iloc[:, -1]
        self.train, self.test = (
            f.iloc[:, :2].set_axis(["text", "y"], axis=1) for f in (train, test)
        )
        self.train.to_csv(scratch / "train.csv", index=False)
        self.test.to_csv(scratch / "test.csv", index=False)

    def run(self, *words: str) -> str:
        command = [sys.executable, "-m", "quasisecant", *words]
        return subprocess.check_output(
            command, cwd=self.scratch, stderr=subprocess.DEVNULL, text=True
        )

    def trained(self, *options: str) -> tuple[float, float]:
        """The accuracy, and the seconds of the command."""
        start = perf_counter()
        self.run("train", "train.csv", *options, "-o", "model.json")
        seconds = perf_counter() - start
        scores = pd.read_csv(io.StringIO(self.run("evaluate", "model.json", "test.csv")))
        return 100 * scores.set_index("metric")["value"]["accuracy"], seconds

    def by_scikit_learn(self) -> tuple[float, float]:
        pipeline = make_pipeline(
            TfidfVectorizer(sublinear_tf=True), LogisticRegression(max_iter=1000)
        )
        grid = {
            "tfidfvectorizer__ngram_range": [(1, 1), (1, 2)],
            "logisticregression__C": [1, 10, 100],
        }
        search = GridSearchCV(
            pipeline, grid, cv=StratifiedKFold(3, shuffle=True, random_state=0), n_jobs=-1
        )
        start = perf_counter()
        with threadpool_limits(1):
            search.fit(self.train["text"], self.train["y"])
        return 100 * search.score(self.test["text"], self.test["y"]), perf_counter() - start

    def loop(self, *options: str) -> list[float]:
        """Before and after 100 rows are checked. The gold labels stand in for the person."""
        check = pd.read_csv(
            io.StringIO(self.run("audit", "train.csv", *options, "--verify", "100"))
        )
        check["verified"] = self.gold[check["row"] - 1].to_numpy()
        check.to_csv(self.scratch / "check.csv", index=False)
        return [self.trained(*options, *more)[0] for more in ([], ["--verified", "check.csv"])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds intents/ and noisy/")
    parser.add_argument("--only", nargs="+", choices=SETS, default=list(SETS))
    args = parser.parse_args()
    print(hardware(), flush=True)
    single, loops, embed = {}, {}, ("--embed", EMBEDDER)
    for name in args.only:
        with TemporaryDirectory() as scratch:
            # The first embedding of a set is timed without a cache. The hub's own stays in place.
            os.environ.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
            os.environ["XDG_CACHE_HOME"] = scratch
            task = Task(args.folder / SETS[name], Path(scratch))
            single[name] = np.array(
                [[*task.by_scikit_learn(), *task.trained(), *task.trained(*embed)]]
            )
            if name in ("trec", "semeval_llm"):
                loops[name] = np.array([[*task.loop(), *task.loop(*embed)]])
    columns = ["Tuned pipeline", "s", "`train`", "s", "`train --embed`", "s"]
    table("One command", columns, single)
    if loops:
        columns = ["TF-IDF: before", "after", "`--embed`: before", "after"]
        table("100 rows checked", columns, loops)


if __name__ == "__main__":
    main()
