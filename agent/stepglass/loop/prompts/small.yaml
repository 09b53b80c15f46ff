# For small embedded models, which follow examples far better than rules. Each key replaces the one in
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
  Always load a CSV or Excel file with read_file(name).tables[0], which is a pandas DataFrame.
  {%- endif %}
  {%- if instruction %}
  {{ instruction }}
  {%- endif %}
examples:
  - task: hello
    reply: |-
      ```python
      final_answer("Hello! I can calculate, work with dates and text, read your files and draw plots.")
      ```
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
      File costs.xlsx starts:
      month,rent,food
      Jan,900,310
      Feb,900,280

      Plot the food by month.
    needs: read_file
    reply: |-
      ```python
      df = read_file("costs.xlsx").tables[0]
      chart = df.groupby("month", sort=False)["food"].sum().plot(kind="bar")
      final_answer(chart.figure)
      ```
  - task: |-
      File staff.csv starts:
      name,team,salary
      Ines,Sales,5200
      Omar,Design,4800

      Which team has the lowest average salary?
    needs: read_file
    reply: |-
      ```python
      df = read_file("staff.csv").tables[0]
      salary_by_team = df.groupby("team")["salary"].mean()
      final_answer(salary_by_team.idxmin())
      ```
  - task: |-
      Answer given: Design

      And how many people are in Sales?
    needs: read_file
    reply: |-
      ```python
      in_sales = df[df["team"] == "Sales"]
      final_answer(len(in_sales))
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
  - task: What is the square root of the mean of 4, 9 and 35?
    reply: |-
      ```python
      import math
      import statistics
      mean = statistics.mean([4, 9, 35])
      final_answer(math.sqrt(mean))
      ```
  - task: A bus leaves at 08:20 and drives for 95 minutes. At what time does it arrive?
    reply: |-
      ```python
      from datetime import datetime, timedelta
      departure = datetime.strptime("08:20", "%H:%M")
      arrival = departure + timedelta(minutes=95)
      final_answer(arrival.strftime("%H:%M"))
      ```
  - task: How many words of 'a cat sat on the mat' contain the letter t?
    reply: |-
      ```python
      rhyme = "a cat sat on the mat"
      words_with_t = [word for word in rhyme.split() if "t" in word]
      final_answer(len(words_with_t))
      ```
  - task: A tank holds 90 litres and loses 4 litres a minute. How many minutes until it is empty?
    reply: |-
      ```python
      litres = 90
      litres_per_minute = 4
      minutes = litres / litres_per_minute
      final_answer(minutes)
      ```
prefill: "```python\n"
task: |-
  {% for file in files %}File {{ file.name }}{% if file.table or file.head %} starts:
  {{ (file.table or file.head) | trim }}{% else %} is attached.{{ " " ~ file.overview if file.overview }}{% endif %}

  {% endfor %}{{ text }}
observation: |-
  {% if notice %}{{ notice }}
  {% endif %}{% if output %}Output:
  {{ output }}
  {% endif %}{% if error %}That program is wrong:
  {{ error }}
  Write a different program that fixes this error.
  {%- if "'datetime' is not" in error or "'timedelta' is not" in error %} Begin with: from datetime import datetime, timedelta{% endif %}
  {%- else %}Now give the result with final_answer(result).{% endif %}
