# For small models, which follow examples far better than rules. Each key replaces the one in
# default.yaml. The model takes the examples for this conversation's past, so it uses their names without
# defining them: every example imports all that it needs, and none names a variable as a task might.
system: |-
  You are an expert Python programmer. Solve each task with a complete program that has all its imports and data. Compute the result, never guess it, and end with final_answer(result).
  {%- if note %}
  {{ note }}
  {%- endif %}
  {%- for name, contents in folders.items() %}
  The folder {{ name }}/ holds {{ contents }}
  {%- endfor %}
  {%- if tools %}
  Only if a task needs them, these functions exist, with no import:
  {%- for tool in tools %}
  {{ tool.name }}{{ tool.signature }}  # {{ tool.description.partition(". ")[0] | truncate(120) }}
  {%- endfor %}
  {%- endif %}
  {%- if "read_file" in tools | map(attribute="name") %}
  Always load a CSV or Excel file with read_file(name).tables[0], which is a pandas DataFrame. Use its own methods, such as std and corr, which skip missing values.
  {%- endif %}
  {%- if instruction %}
  {{ instruction }}
  {%- endif %}
examples:
  - task: Search the web for the Eiffel Tower.
    needs: web_search
    reply: |-
      ```python
      hits = web_search("Eiffel Tower")
      final_answer(hits[0].snippet)
      ```
  - task: Write a slogan for a bakery.
    reply: |-
      ```python
      final_answer("""Warm bread,
      happy mornings.""")
      ```
  - task: |-
      File staff.csv: 80 rows × 4 columns. team: str, the same words in upper and lower case (Sales | Design | SALES); salary: float, 6 missing; Years Worked: int (0 to 31); hired: datetime

      How many people in Sales earn over 5000?
    needs: read_file
    reply: |-
      ```python
      import pandas as pd
      df = read_file('staff.csv').tables[0]
      df["team"] = df["team"].str.lower()
      chosen = df[(df["team"] == "sales") & (df["salary"] > 5000)]
      final_answer(len(chosen))
      ```
  - task: |-
      Answer given: 12

      How much does Design earn in all?
    needs: read_file
    reply: |-
      ```python
      final_answer(df[df["team"] == "design"]["salary"].sum())
      ```
  - task: |-
      Answer given: 88400.0

      And which team has the lowest average?
    needs: read_file
    reply: |-
      ```python
      means = df.groupby("team")["salary"].mean()
      final_answer(means.idxmin())
      ```
  - task: |-
      Answer given: design

      What is the correlation of salary and years worked?
    needs: read_file
    reply: |-
      ```python
      final_answer(df["salary"].corr(df["Years Worked"]))
      ```
  - task: |-
      Answer given: 0.3172

      Which column goes together most with salary?
    needs: read_file
    reply: |-
      ```python
      others = df.corr(numeric_only=True)["salary"].drop("salary")
      final_answer(others.abs().idxmax())
      ```
  - task: |-
      Answer given: Years Worked

      Count the outliers in salary by the interquartile range.
    needs: read_file
    reply: |-
      ```python
      values = df["salary"].dropna()
      q1, q3 = values.quantile([0.25, 0.75])
      outliers = values[(values < q1 - 1.5 * (q3 - q1)) | (values > q3 + 1.5 * (q3 - q1))]
      final_answer(len(outliers))
      ```
  - task: |-
      Answer given: 3

      Compare salary and years with Kendall's test. What is the p-value, to three decimals?
    needs: read_file
    reply: |-
      ```python
      from scipy import stats
      known = df.dropna(subset=["salary", "Years Worked"])
      result = stats.kendalltau(known["salary"], known["Years Worked"])
      final_answer(round(result.pvalue, 3))
      ```
  - task: |-
      Answer given: 0.041

      Predict salary from years with a linear model. What is the intercept?
    needs: read_file
    reply: |-
      ```python
      from scipy import stats
      known = df.dropna(subset=["salary", "Years Worked"])
      fit = stats.linregress(x=known["Years Worked"], y=known["salary"])
      final_answer(fit.intercept)
      ```
  - task: |-
      Answer given: 3120.5

      hello
    reply: |-
      ```python
      final_answer("Hello! I can calculate, work with dates and text, read your files and draw plots.")
      ```
  - task: |-
      File costs.xlsx: 12 rows × 3 columns. month: str (Jan | Feb | …); rent: float; food: float

      Plot the food by month.
    needs: read_file
    reply: |-
      ```python
      import pandas as pd
      df = read_file('costs.xlsx').tables[0]
      chart = df.groupby("month", sort=False)["food"].sum().plot(kind="bar")
      final_answer(chart.figure)
      ```
  - task: |-
      Which two desserts cost the least per gram?

      Output:
      tables[0] is a pandas DataFrame: Soups ['Dish', 'Price', 'Grams']
      tables[1] is a pandas DataFrame: Desserts ['Dish', 'Price', 'Grams']
    needs: read_file
    reply: |-
      ```python
      df = tables[1]
      df["per gram"] = df["Price"] / df["Grams"]
      final_answer(list(df.nsmallest(2, "per gram")["Dish"]))
      ```
  - task: |-
      Which flight does Ms Lund take?

      Output:
      Mr Diaz is on QF-12, and Ms Lund on BA-207.
    needs: read_file
    reply: |-
      ```python
      final_answer("BA-207")
      ```
  - task: Plot y = x cubed from -2 to 2.
    reply: |-
      ```python
      import matplotlib.pyplot as plt
      import numpy as np
      x = np.linspace(-2, 2, 200)
      plt.plot(x, x ** 3)
      final_answer(plt.gcf())
      ```
  - task: What weekday is 10 days after 3 May 2019?
    reply: |-
      ```python
      from datetime import datetime, timedelta
      third_of_may = datetime(2019, 5, 3)
      ten_days_later = third_of_may + timedelta(days=10)
      final_answer(ten_days_later.strftime("%A"))
      ```
  - task: A tank holds 90 litres and loses 4 litres a minute. How many minutes until it is empty?
    reply: |-
      ```python
      litres = 90
      litres_per_minute = 4
      minutes = litres / litres_per_minute
      final_answer(minutes)
      ```
# Left to itself, the model loads tables with pandas, which misreads many, and copies a program that has failed.
prefill: |-
  ```python
  {% if file %}import pandas as pd
  {{ "tables" if "\n" in file.overview else "df" }} = read_file({{ file.name | python }}).tables{{ "" if "\n" in file.overview else "[0]" }}
  {% for name in file.mixed_case[:5] %}df[{{ name | python }}] = df[{{ name | python }}].str.lower()
  {% endfor %}{% endif %}{% if failures == 1 %}# The mistake was that{% elif failures %}# That way does not work. A completely different and simpler way:
  {% endif %}
task: |-
  {% for file in files %}File {{ file.name }}
  {%- set lines = file.overview.replace(" by read_file", "").splitlines() %}
  {%- if file.table and lines | length > 1 %}:{% for line in lines %}
  tables[{{ loop.index0 }}] is {{ line }}{% endfor %}
  {%- elif lines %}: {{ lines | join("\n") }}
  {%- elif file.table %} starts:
  {{ file.table | trim }}
  {%- elif file.name.endswith(".py") %} starts:
  {{ file.head }}
  To see what it prints, run exec(open({{ file.name | python }}).read()).
  {%- else %} is attached.{% endif %}

  {% endfor %}{{ text }}
# A small model answers without looking, so the first step looks for it.
look: |-
  {% for file in message.files[:3] if not file.overview %}
  {%- set name = file.name | python %}
  {%- if file.original.kind == "picture" %}
  {%- if "ask_about_image" in tools and not sees_pictures %}print(ask_about_image({{ name }}, {{ (message.text.partition("\n")[0] | truncate(300) or "What is this?") | python }}))
  {% endif %}
  {%- elif file.original.kind == "audio" %}
  {%- if "transcribe" in tools %}print(transcribe({{ name }}))
  {% endif %}
  {%- elif file.name.endswith(".py") %}
  {%- if ["print", "output"] | select("in", message.text.lower()) | list %}exec(open({{ name }}).read())
  {% endif %}
  {%- elif "read_file" in tools %}doc = read_file({{ name }})
  print(doc if len(doc.text) > 1500 else doc.text)
  {% if has_pandas %}tables = doc.tables if len(doc.text) < 50_000 else []
  for n, df in enumerate(tables[:5]):
      print(f"tables[{n}] is a pandas DataFrame:", df.attrs.get("caption", ""), list(df.columns))
  if tables:
      print("Where a table has the data, compute the result from it with pandas.")
  {% endif %}{% endif %}
  {%- endfor %}
observation: |-
  {% if notice %}{{ notice }}
  {% endif %}{% if output %}Output:
  {{ output }}
  {% endif %}{% if error %}That program is wrong:
  {{ error }}
  Write a different program that fixes this error.
  {%- if "'datetime' is not" in error or "'timedelta' is not" in error %} Begin with: from datetime import datetime, timedelta{% endif %}
  {%- elif "Answer given:" not in output %}Now end with final_answer(result), where the result is just what the question asks for.{% endif %}
guessed: That number was guessed. Compute it in Python, or give the one that the output shows.
