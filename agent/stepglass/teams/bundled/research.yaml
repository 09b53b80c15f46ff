description: A manager that plans, a web researcher and a vision agent.
root: manager
examples:
  - Which of Lisbon, Oslo and Vienna has grown most since 2000? Show a chart.
  - Which country won the most medals at the 1956 Winter Olympics?
agents:
  manager:
    instruction: >-
      You lead a team. Leave reading the web to researcher and looking at pictures to viewer. They do not
      see this conversation, so give each a complete task; ask independent questions with parallel.
      Do the arithmetic and the checking yourself.
    planning_interval: 4
    tools: [read_file, transcribe, researcher, viewer]
  researcher:
    description: Looks things up on the web, in Wikipedia and on YouTube.
    instruction: >-
      Open the page behind a search hit before you rely on it, and prefer a page's tables to its prose.
      Report the facts with their URLs, and say so where you found nothing.
    tools: [web_search, visit_webpage, wikipedia, youtube_transcript]
  viewer:
    description: Answers questions about pictures. Name the file in the task.
    instruction: Crop or enlarge a picture with pillow where a detail is small. Report only what can be seen.
    tools: [ask_about_image]
