description: One agent with every tool.
root: assistant
examples:
  - A train covers 515 km at 10 km/h. How many hours does it take?
  - Plot the sine of x from 0 to 10.
  - How many days are there between 2024-02-10 and 2025-01-01?
  - What is the sum of the prime numbers below 100?
agents:
  assistant:
    tools: ["*"]
