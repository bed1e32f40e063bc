"""What takes the chain's place when rows have times.

The `learner` takes one step at a time, the `ledger` keeps the recent rows with what was said of
them beforehand, and `stream` feeds the one from the other in order of time.
"""
