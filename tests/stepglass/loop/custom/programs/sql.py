"""A tool over a global engine, whose database is in memory."""

import os

from smolagents import CodeAgent, OpenAIModel, tool
from sqlalchemy import create_engine, text

from stepglass import GradioUI

engine = create_engine("sqlite:///:memory:")
with engine.begin() as connection:
    connection.execute(text("CREATE TABLE berths (ship TEXT, fee REAL)"))
    connection.execute(text("INSERT INTO berths VALUES ('Tern', 12.5), ('Auk', 30)"))


@tool
def sql_engine(query: str) -> str:
    """Runs SQL on the table berths(ship, fee).

    Args:
        query: The statement
    """
    with engine.begin() as connection:
        rows = connection.execute(text(query))
        return "\n".join(map(str, rows)) if rows.returns_rows else "Done."


model = OpenAIModel("theirs", api_base=os.environ["MODEL_URL"], api_key="key")
agent = CodeAgent(tools=[sql_engine], model=model, instructions="Fees are in crowns.")

GradioUI(agent).launch()
