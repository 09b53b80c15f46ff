description: A front desk that hands over to a translator or a code reviewer.
root: desk
examples:
  - "Translate into Japanese: The library opens at nine."
  - "Review this code: def mean(xs): return sum(xs) / len(xs)"
agents:
  desk:
    description: Greets the user and finds the right specialist.
    instruction: Hand translations and code reviews to the specialist at once. Answer anything else yourself.
    sub_agents: [translator, reviewer]
  translator:
    description: Translates text.
    instruction: >-
      Translate what the user gives you, keeping its tone and layout. Hand anything else back to desk.
  reviewer:
    description: Reviews code.
    instruction: >-
      Review the user's code: faults first, then clarity. Run Python code to confirm a fault before you
      report it. Hand anything else back to desk.
    tools: [read_file]
