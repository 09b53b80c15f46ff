"""Input tokens beside stock smolagents, on three tasks with the same replies. Stock has no tools; we have all."""
# ruff: noqa: E501

import tempfile
from contextlib import chdir, closing
from pathlib import Path

from smolagents import CodeAgent, OpenAIModel
from transformers import AutoTokenizer

from benchmarks.rig import heading, met, row, tagged
from stepglass.core.settings import Settings
from stepglass.runtime.app import App
from tests.scripted import Scripted, text_of

SALES = "day,region,units,price\n" + "".join(
    f"2026-{1 + n % 12:02}-{1 + n % 28:02},{('north', 'south', 'east')[n % 3]},{n * 7 % 40},{5 + n % 9}.5\n"
    for n in range(300)
)
TASKS = {
    "Which region in sales.csv earned most, and in which month?": [
        ("I will look at the file first.", "import pandas as pd\ndf = pd.read_csv('sales.csv')\nprint(df.head())"),
        ("Now its types and range.", "print(df.dtypes)\nprint(df.describe())"),
        ("Revenue is units times price.", "df['revenue'] = df['unit'] * df['price']"),
        ("The column is named units.", "df['revenue'] = df['units'] * df['price']\nby = df.groupby('region').revenue.sum()\nprint(by)"),
        ("Now by month.", "best = df[df.region == by.idxmax()]\nmonths = best.groupby(best.day.str[:7]).revenue.sum()\nprint(months)"),
        ("That settles it.", "final_answer(f'{by.idxmax()}, {months.idxmax()}')"),
    ],
    "Which start below 1,000 has the longest Collatz chain?": [
        ("A function for the length.", "def length(n):\n    k = 1\n    while n > 1:\n        n = 3 * n + 1 if n % 2 else n // 2\n        k += 1\n    return k\nprint(length(27))"),
        ("That is the known value. Now all starts.", "best = max(range(1, 1000), key=length)\nprint(best, length(best))"),
        ("Done.", "final_answer(best)"),
    ],
    "How often does the commonest line of sales.csv's region column occur?": [
        ("I will print the whole table.", "import pandas as pd\ndf = pd.read_csv('sales.csv')\nprint(df.to_string())"),
        ("Too long to count by eye.", "counts = df.region.value_counts()\nprint(counts)"),
        ("I will check for gaps.", "print(df.isna().sum())"),
        ("None.", "final_answer(int(counts.max()))"),
    ],
}  # fmt: skip


def main() -> None:
    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct", model_max_length=10**9)

    def spent(model: Scripted) -> int:
        texts = [text_of(message) for request in model.requests for message in request["messages"]]
        assert not model.replies
        model.requests.clear()
        return sum(len(tokenizer.encode(text)) + 4 for text in texts)

    heading("Task", "Steps", "Stock", "Stepglass", "Ratio", "At most 0.35")
    with Scripted() as model, tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("sales.csv").write_text(SALES)
        with closing(App(Settings(model="openai/scripted", api_base=model.url, data=Path("data")))) as app:
            for text, steps in TASKS.items():
                replies = [tagged(source, thought) for thought, source in steps]
                model.say(*replies)
                client = OpenAIModel("scripted", api_base=model.url, api_key="key")
                answer = CodeAgent(
                    [], client, additional_authorized_imports=["pandas"], verbosity_level=-1
                ).run(text)
                stock = spent(model)
                model.say(*replies)
                chat = app.create("local")
                events = list(chat.follow(chat.ask(text, [Path("sales.csv")] * ("sales" in text))))
                assert events[-1].text == str(answer)
                ours = spent(model)
                row(
                    text,
                    len(steps),
                    f"{stock:,}",
                    f"{ours:,}",
                    f"{ours / stock:.2f}",
                    met(ours / stock <= 0.35),
                )


if __name__ == "__main__":
    main()
