"""The ways of asking. Each has its options, its plan, its rounds, its result and how that is shown."""
