"""The stages between the members' predictions and the answer. `engine.chain` runs them."""
