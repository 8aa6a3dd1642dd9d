"""Simulated laboratory tables whose specimens are known, with summaries or without. Run it to print the rates."""

import random
import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path

from scalebridge.readers.errors import ReadError
from scalebridge.readers.tables import Request, read_table

STATISTICS = {
    "mean": statistics.mean,
    "median": statistics.median,
    "sum": sum,
    "min": min,
    "max": max,
    "n": len,
    "sd": statistics.stdev,
    "sdp": statistics.pstdev,
    "cv": lambda values: 100 * statistics.stdev(values) / statistics.mean(values),
}
WORDS = {
    "English": ["Mean", "Median", "Total", "Min", "Max", "Count", "S.D.", "Std. dev.", "CoV [%]"],
    # The reader knows none of these words.
    "Finnish": ["Keskiarvo", "Mediaani", "Yhteensä", "Pienin", "Suurin", "Lukumäärä", "Hajonta", "Hajonta", "Vaihtelu"],
    "Thai": ["ค่าเฉลี่ย", "มัธยฐาน", "รวม", "ต่ำสุด", "สูงสุด", "จำนวน", "ส่วนเบี่ยงเบน", "ส่วนเบี่ยงเบน", "การแปรผัน"],
    "none": [""] * 9,
}
RUNS = [["mean"]] * 4 + [["mean", "sd"]] * 3 + [["mean", "sdp", "cv"], ["n", "mean", "sd"], ["sd"], ["sum"], ["median"]]
RUNS += [["min", "max", "mean"], ["mean", "median", "sd", "cv", "min", "max"], ["min", "max"]]
MIXES = ["REF", "CV", "Max", "FA20", "C30/37", "slag", "M01", "B"]
NAMES = ["north", "south", "east", "west", "roof", "Min", "pier", "wall", "deck", "base", "Lee", "Kim"]
ROMAN = ["I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII"]
# Each with its size beside the specimens'.
FOOTERS = [[("fck", 0.9)], [("5% fractile", 0.9)], [("Target", 1)], [("Tavoite", 0.95)], [("Q1", 0.97), ("Q3", 1.03)]]
FOOTERS += [[("Lower 95% CI", 0.95), ("Upper 95% CI", 1.05)], [("Age (days)", 0.8), ("Temperature", 0.6)]]
LABELS = {
    "numbers": lambda mix, place, total: str(place + 1),
    "running": lambda mix, place, total: str(total + 1),
    "codes": lambda mix, place, total: f"{mix}-{place + 1}",
    "letters": lambda mix, place, total: chr(ord("A") + place % 26),
    "names": lambda mix, place, total: NAMES[total % 12] + "x" * (total // 12),
    "hashes": lambda mix, place, total: f"{random.Random(f'{mix}{total}').getrandbits(32):08x}",
    "roman": lambda mix, place, total: f"{mix}-{ROMAN[place]}",
    "places": lambda mix, place, total: f"{mix}-{NAMES[place].replace('Min', 'top')}",
    "none": None,
}


def simulated(rng, labels, words=None):
    """The text, whether it has a column `mix`, and the row numbers of its specimens.

    `words` asks for summaries in that language, or for a footer.
    """
    footer, words = (rng.choice(FOOTERS), None) if words == "footer" else ([], words)
    mixes = rng.sample(MIXES, rng.choice([1, 1, 2, 3, 8]))
    has_mix, has_mass, has_remarks = len(mixes) > 1 and rng.random() < 0.8, rng.random() < 0.3, rng.random() < 0.2
    scale, digits = rng.choice([(1, 1), (1, 1), (1, 2), (1, 0), (1000, 0), (1000, -2)])
    count, gaps, hidden = rng.choice([2, 3, 3, 3, 3, 4, 5, 6, 12]), rng.random() < 0.3, rng.random() < 0.3
    run, finer, above = rng.choice(RUNS), rng.choice([0, 0, 1, 6]), rng.random() < 0.2
    where = rng.choice(["blocks", "blocks", "both", "total"]) if len(mixes) > 1 else "total"
    repeats_mix, in_mix_column = rng.random() < 0.5, not LABELS[labels] or rng.random() < 0.3
    has_label = LABELS[labels] is not None or bool((footer or (words and words != "none")) and not has_mix)
    in_halves = (scale, digits) == (1, 1) and rng.random() < 0.3

    def shown(value, places):
        return f"{round(value, places):.{max(places, 0)}f}"

    def line(mix, label, value, mass, remark=""):
        return ";".join([mix] * has_mix + [label] * has_label + [value] + [mass] * has_mass + [remark] * has_remarks)

    def summaries(values, masses, mix):
        for name in run if words else ():
            word = WORDS[words][list(STATISTICS).index(name)]
            places = {"n": 0, "cv": 1, "min": digits, "max": digits}.get(name, digits + finer)
            cells = (word, "") if has_mix and in_mix_column and word else (mix * repeats_mix, word)
            mass = shown(STATISTICS[name](masses), 1) if repeats_mix else ""
            value = STATISTICS[name](values)
            yield (
                line(*cells, shown(round(2 * value) / 2 if in_halves and name == "mean" else value, places), mass),
                False,
            )

    body, all_values, all_masses = [], [], []
    for mix in mixes:
        centre, spread = scale * rng.uniform(25, 45), rng.uniform(0.01, 0.08)
        exact = [centre * rng.lognormvariate(0, spread) for _ in range(count)]
        # A spreadsheet may work with more digits than it shows.
        values = exact if hidden else [round(value, digits) for value in exact]
        masses = [round(rng.gauss(2350, 20), 1) for _ in values]
        rows = []
        for place, (value, mass) in enumerate(zip(values, masses, strict=True)):
            label = LABELS[labels](mix, place, len(all_values) + place) if LABELS[labels] else ""
            rows.append((line(mix, label, shown(value, digits), str(mass), "chipped" * (rng.random() < 0.15)), True))
        own = list(summaries(values, masses, mix)) if where != "total" else []
        body += (own + rows if above else rows + own) + [("", False)] * gaps
        all_values, all_masses = all_values + values, all_masses + masses
    total = list(summaries(all_values, all_masses, "")) if where != "blocks" else []
    body = total + body if above else body + total
    body += [("", False)] * (bool(footer) and rng.random() < 0.5)
    for word, size in footer:
        cells = (word, "") if has_mix and in_mix_column else ("", word)
        body.append((line(*cells, shown(size * statistics.mean(all_values), digits), ""), False))
    text = "\n".join([line("mix", "specimen", "fc [MPa]", "mass", "remarks"), *(text for text, _ in body)])
    return text, has_mix, [number for number, (_, is_specimen) in enumerate(body, 2) if is_specimen]


def outcome(path, rng, labels, words=None):
    text, has_mix, specimens = simulated(rng, labels, words)
    path.write_text(text, "utf-8")
    try:
        table = read_table(path, Request(column="fc", by="mix" if has_mix and rng.random() < 0.5 else None))
    except ReadError:
        return "refused"
    return "right" if sorted(row for rows in table.rows.values() for row in rows) == specimens else "wrong"


def outcomes(path, labels, words, count):
    rng = random.Random(f"{labels} {words}")
    return Counter(outcome(path, rng, labels, words) for _ in range(count))


if __name__ == "__main__":
    tables = int(sys.argv[1]) if sys.argv[1:] else 1000
    with tempfile.TemporaryDirectory() as folder:
        print("per cent wrong / refused; rows: the specimens' labels; columns: the summaries' labels")
        print(f"{'':9}" + "".join(f"{words or 'no summary':>14}" for words in (None, *WORDS, "footer")))
        for labels in LABELS:
            counts = [outcomes(Path(folder) / "t.csv", labels, words, tables) for words in (None, *WORDS, "footer")]
            cells = (f"{100 * each['wrong'] / tables:.1f} / {100 * each['refused'] / tables:.1f}" for each in counts)
            print(f"{labels:9}" + "".join(f"{cell:>14}" for cell in cells))
