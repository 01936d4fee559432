"""Recall of evidence turns on LoCoMo, through the two conversation tools, beside plain BM25.

    python benchmarks/locomo.py locomo10.json [--embeddings MODEL] [--reranker MODEL]

The data is from Maharana et al., "Evaluating Very Long-Term Conversational Memory of LLM Agents"
(ACL 2024), https://github.com/snap-research/locomo, under CC BY-NC 4.0. It is not included here.

Each conversation is a project, and each session one capture. A question's recall is the share of
its evidence turns among the first ten results; figures are means over the questions of categories
1 to 4 that name a turn which exists. Captions of shared photos are left out unless asked for.
"""

import argparse
import json
import os
import re
import sqlite3
import statistics
import tempfile
from pathlib import Path

from recurgent import tools
from recurgent.memory.notes import projects
from recurgent.search import choices

LIMIT = 10


def sessions(sample, captions):
    conversation = sample["conversation"]
    for name, turns in conversation.items():
        if re.fullmatch(r"session_\d+", name):
            said = [
                {"id": turn["dia_id"], "speaker": turn["speaker"], "text": text_of(turn, captions)}
                for turn in turns
            ]
            yield conversation[f"{name}_date_time"], said


def text_of(turn, captions):
    return f"{turn['text']} {turn.get('blip_caption', '')}" if captions else turn["text"]


def questions(sample, ids):
    for item in sample["qa"]:
        evidence = ids.intersection(re.findall(r"D\d+:\d+", " ".join(item["evidence"])))
        if item["category"] in (1, 2, 3, 4) and evidence:
            yield item["question"], evidence


def plain_bm25(turns):
    """FTS5 with stemming over "speaker: text", any word matching."""
    database = sqlite3.connect(":memory:")
    database.execute("CREATE VIRTUAL TABLE turns USING fts5(id UNINDEXED, text, tokenize=porter)")
    rows = [(turn["id"], f"{turn['speaker']}: {turn['text']}") for turn in turns]
    database.executemany("INSERT INTO turns VALUES (?, ?)", rows)

    def search(question):
        words = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question))
        sql = "SELECT id FROM turns(?) ORDER BY rank LIMIT ?"
        return [id for [id] in database.execute(sql, [words, LIMIT])]

    return search


def through_tools(project, embeddings="off", reranker="off"):
    def search(question):
        os.environ.update(RECURGENT_EMBEDDINGS=embeddings, RECURGENT_RERANKER=reranker)
        arguments = {"query": question, "limit": LIMIT, "project": project}
        if embeddings != "off":
            # Fail here if a model is missing, where a search would go on without it.
            choices.embedder()
            arguments["search_type"] = "hybrid"
        if reranker != "off":
            choices.reranker()
        return [turn["id"] for turn in tools.call("search_conversations", arguments)["results"]]

    return search


def measure(sample, options, folder):
    project, turns = sample["sample_id"], []
    projects.add(project, folder / project)
    for at, said in sessions(sample, options.captions):
        tools.call("capture_conversation", {"turns": said, "at": at, "project": project})
        turns += said
    searches = {"plain BM25": plain_bm25(turns), "offline": through_tools(project)}
    if options.embeddings != "off":
        searches["embeddings"] = through_tools(project, options.embeddings)
    if options.reranker != "off":
        searches["reranked"] = through_tools(project, options.embeddings, options.reranker)
    asked = [*questions(sample, {turn["id"] for turn in turns})]
    return {
        name: [len(wanted.intersection(search(text))) / len(wanted) for text, wanted in asked]
        for name, search in searches.items()
    }


def report(label, recalls):
    means = "  ".join(f"{name} {statistics.mean(each):.3f}" for name, each in recalls.items())
    print(f"{label:8} {len(recalls['offline']):5} questions  {means}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--embeddings", default=choices.DEFAULT_MODEL, help="a model, or off")
    parser.add_argument("--reranker", default="off")
    parser.add_argument("--captions", action="store_true")
    options = parser.parse_args()
    whole = {}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RECURGENT_HOME"] = folder
        for sample in json.loads(options.data.read_bytes()):
            recalls = measure(sample, options, Path(folder))
            report(sample["sample_id"], recalls)
            for name, each in recalls.items():
                whole.setdefault(name, []).extend(each)
    report("all", whole)


if __name__ == "__main__":
    main()
