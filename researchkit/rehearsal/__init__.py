"""The scripted model and the throwaway home behind the demo, the drill and the tests."""
