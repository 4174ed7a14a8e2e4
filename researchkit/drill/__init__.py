"""The real CLIs against a scripted model, in a throwaway home: the read-only drill, and the demo."""
