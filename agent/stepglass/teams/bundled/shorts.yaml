description: A scriptwriter, a visualiser and a formatter that make a short video's plan.
root: producer
examples:
  - Make a 45-second short on why the sky is blue.
agents:
  producer:
    instruction: >-
      You produce plans for short videos. Call scriptwriter, then visualiser, then formatter; each sees
      what those before it wrote, so do not repeat it. Give the formatter's result as your answer.
    tools: [scriptwriter, visualiser, formatter]
  scriptwriter:
    description: Researches a topic and writes the spoken script.
    instruction: >-
      Check the facts with a search, then write a spoken script of at most 150 words that opens with a hook.
    tools: [web_search]
    output_key: script
  visualiser:
    description: Proposes what is on screen for each line of the script.
    instruction: |-
      For each line of this script, say in one sentence what is on screen.

      {script}
    output_key: visuals
  formatter:
    description: Joins script and visuals in one Markdown table.
    instruction: |-
      Join these in a Markdown table with the columns Time, Voice and Picture, under a title.

      Script:
      {script}

      Visuals:
      {visuals}
    output_key: short
